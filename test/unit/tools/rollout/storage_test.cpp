#include "tools/rollout/storage.hpp"

#include "base/documents/documents.hpp"
#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

using Fate = Storage::Fate;

// A lone member with a claim at /pg, an emptyDir at /fast, and Patroni's file in a ConfigMap.
struct Lone : Scene {
  explicit Lone(std::string_view file = "postgresql: {data_dir: /pg/data}") : Scene("", "a:1", 1) {
    goal.allow_downtime = true;
    put(config_maps["files"], "/data/db-0.yml", json::string(file));
    put(pod(), "/metadata/name", "db-0");
    change("env/0", "{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}");
    change("args", "[/etc/patroni/$(POD).yml]");
    mount(1, "{name: files, configMap: {name: files}}", "/etc/patroni");
    mount(2, "{name: fast, emptyDir: {}}", "/fast");
  }

  json::value& pod() { return member(0).pod; }
  void change(std::string_view field, std::string_view yaml) {
    put(pod(), fmt::format("/spec/containers/0/{}", field), read_documents(yaml).at(0));
  }
  void mount(int index, std::string_view volume, std::string_view path) {
    const json::value source = read_documents(volume).at(0);
    put(pod(), fmt::format("/spec/volumes/{}", index), source);
    put(pod(), fmt::format("/spec/containers/0/volumeMounts/{}", index),
        {{"name", source.at("name")}, {"mountPath", path}});
  }
  Fate fate() {
    member(0).local = read_local_config(pod(), config_maps);
    const Fate found = storage_of(cluster, member(0)).fate;
    EXPECT_EQ(plan().obstacle.empty(), found == Fate::kept) << plan().obstacle;
    return found;
  }

  ConfigMaps config_maps;
};

TEST(Storage, FollowsTheDataDirectoryAndNotAnyClaim) {
  EXPECT_EQ(Lone().fate(), Fate::kept);
  EXPECT_EQ(Lone("\xEF\xBB\xBF# ours\r\npostgresql:\r\n  data_dir: /pg//data/\r\n").fate(), Fate::kept);
  for (const char* path : {"/fast/data", "/pgdata", "/pg/../fast"})
    EXPECT_EQ(Lone(fmt::format("postgresql: {{data_dir: {}}}", path)).fate(), Fate::lost) << path;
  for (const char* file :
       {"postgresql: {data_dir: data}", "postgresql: {data_dir: '/pg/${X}'}", "{", "[]", ""})
    EXPECT_EQ(Lone(file).fate(), Fate::unknown) << file;
}

TEST(Storage, LetsPatronisVariableOutrankItsFile) {
  Lone lone;
  lone.change("env/1", "{name: PGDATA, value: /fast}");
  EXPECT_EQ(lone.fate(), Fate::kept);
  put(lone.config_maps["more"], "/data/DATA_DIR", "/fast/data");
  lone.change("envFrom", "[{prefix: PATRONI_POSTGRESQL_, configMapRef: {name: more}}]");
  EXPECT_EQ(lone.fate(), Fate::lost);
  lone.change("env/2", "{name: PATRONI_POSTGRESQL_DATA_DIR, value: /pg/$(POD)}");
  EXPECT_EQ(lone.fate(), Fate::kept);
  lone.change("env/2", "{name: PATRONI_POSTGRESQL_DATA_DIR, valueFrom: {secretKeyRef: {name: s, key: k}}}");
  EXPECT_EQ(lone.fate(), Fate::unknown);
}

TEST(Storage, ReadsOnlyTheFileThatPatroniIsStartedWith) {
  const auto with = [](std::string_view command) {
    Lone lone;
    lone.change("command", "[sh, -c]");
    lone.change("args", fmt::format("['{}']", command));
    return lone.fate();
  };
  EXPECT_EQ(with(R"(init; exec /usr/bin/patroni "/etc/patroni/db-0.yml")"), Fate::kept);
  EXPECT_EQ(with("patroni /etc/patroni"), Fate::kept);
  EXPECT_EQ(with("sed s/pg/fast/ /etc/patroni/db-0.yml > /fast/p.yml; patroni /fast/p.yml"), Fate::unknown);
}

TEST(Storage, KnowsWhichVolumesLast) {
  const auto on = [](std::string_view source, std::string_view node = "") {
    Lone lone;
    lone.mount(0, fmt::format("{{name: data, {}}}", source), "/pg");
    if (!node.empty()) put(lone.member(0).stateful_set, "/spec/template/spec/nodeName", json::string(node));
    return lone.fate();
  };
  EXPECT_EQ(on("nfs: {path: /x}"), Fate::kept);
  EXPECT_EQ(on("ephemeral: {volumeClaimTemplate: {}}"), Fate::lost);
  EXPECT_EQ(on("csi: {driver: x}"), Fate::unknown);
  EXPECT_EQ(on("hostPath: {path: /x}"), Fate::unknown);
  EXPECT_EQ(on("hostPath: {path: /x}", "node"), Fate::kept);
}

TEST(Storage, NeedsTheNextPodToFindTheSameFolder) {
  Lone lone;
  lone.change("volumeMounts/0/subPathExpr", "$(POD)");
  EXPECT_EQ(lone.fate(), Fate::kept);
  lone.change("env/0/valueFrom/fieldRef/fieldPath", "metadata.uid");
  lone.change("args", "[/etc/patroni]");
  EXPECT_EQ(lone.fate(), Fate::unknown);

  Lone moved;
  put(moved.member(0).stateful_set, "/spec/template/spec", moved.pod().at("spec"));
  EXPECT_EQ(moved.fate(), Fate::kept);
  put(moved.member(0).stateful_set, "/spec/template/spec/volumes/0/persistentVolumeClaim/claimName", "other");
  EXPECT_EQ(moved.fate(), Fate::unknown);
}

TEST(Storage, NeedsTheWalToo) {
  EXPECT_EQ(Lone("{postgresql: {data_dir: /pg/d}, bootstrap: {initdb: [a, waldir: /fast/w]}}").fate(),
            Fate::partly_lost);
  EXPECT_EQ(Lone("postgresql: {data_dir: /pg/d, basebackup: {waldir: /fast/w}}").fate(), Fate::partly_lost);
  EXPECT_EQ(Lone("postgresql: {data_dir: /pg/d, basebackup: {waldir: /pg/w}}").fate(), Fate::kept);
  Lone lone;
  lone.mount(2, "{name: fast, emptyDir: {}}", "/pg/data/pg_wal");
  EXPECT_EQ(lone.fate(), Fate::partly_lost);
  lone.mount(2, "{name: wal-g, emptyDir: {}}", "/etc/wal-g");
  EXPECT_EQ(lone.fate(), Fate::kept);
  lone.mount(2, "{name: fast, emptyDir: {}}", "/pgwal");
  EXPECT_EQ(lone.fate(), Fate::unknown);
  annotate(lone.pod(), kWalDirAnnotation, "/pg/data/pg_wal");
  EXPECT_EQ(lone.fate(), Fate::kept);
}

TEST(Storage, SaysHowToStateWhatItCannotSee) {
  Lone lone;
  lone.change("command", "[/entrypoint.sh]");
  EXPECT_EQ(lone.fate(), Fate::unknown);
  EXPECT_THAT(lone.plan().obstacle, HasSubstr("statefulset db rollout.patroni-hush/data-dir=PATH"));
  annotate(lone.member(0).stateful_set, kDataDirAnnotation, "/fast/data");
  EXPECT_EQ(lone.fate(), Fate::lost);
  annotate(lone.member(0).stateful_set, kDataDirAnnotation, "/pg/data");
  EXPECT_EQ(lone.fate(), Fate::kept);
  lone.change("env/1", "{name: PATRONI_POSTGRESQL_DATA_DIR, value: /fast}");
  EXPECT_EQ(lone.fate(), Fate::lost);
}

TEST(Storage, KnowsWhereSpiloKeepsItsData) {
  Lone spilo("");
  put(spilo.pod(), "/metadata/labels/application", "spilo");
  spilo.change("name", "postgres");
  spilo.change("env/1", "{name: PGROOT, value: /pg/pgroot}");
  EXPECT_EQ(spilo.fate(), Fate::lost);
  spilo.change("volumeMounts/0/mountPath", "/home/postgres/pgdata");
  EXPECT_EQ(spilo.fate(), Fate::kept);
  spilo.change("env/2", "{name: SPILO_CONFIGURATION, value: 'postgresql: {data_dir: /fast}'}");
  EXPECT_EQ(spilo.fate(), Fate::lost);
}

TEST(Storage, ALoneMemberNeedsConsentToo) {
  Scene lone("", "a:1", 1);
  EXPECT_THAT(lone.plan().obstacle, HasSubstr("--allow-downtime"));
  lone.goal.allow_downtime = true;
  EXPECT_THAT(lone.steps(), ElementsAre("replace db-0 (it has no agent)"));
  lone.admissions["db-0"].trial.refusal = "no";
  EXPECT_THAT(lone.plan().obstacle, HasSubstr("no trial pod"));
  EXPECT_EQ(Scene("a:1", "a:2", 1).steps().size(), 2);
}

TEST(Storage, ThePlanNamesWhoIsClonedAgain) {
  Scene scene("", "a:1");
  scene.put_data_on(1, R"("emptyDir": {})");
  scene.member(2).local.complete = false;
  const std::vector<Step> steps = scene.plan().steps;
  EXPECT_THAT(steps.at(0).note,
              StartsWith("it will be cloned again: its data directory /pg/data is on the volume data"));
  EXPECT_THAT(steps.at(1).note, StartsWith("it may be cloned again"));
  EXPECT_EQ(steps.at(3).note, "");
  put(scene.member(0).local.settings, "/postgresql/basebackup/waldir", "/tmp/wal");
  EXPECT_THAT(scene.plan().obstacle, StartsWith("db-0 would lose a part of its data"));
}

}  // namespace
}  // namespace hush::rollout
