#include "tools/rollout/storage.hpp"

#include "base/documents/documents.hpp"
#include "tools/rollout/scene.hpp"

namespace hush::rollout {
namespace {

using Fate = Storage::Fate;

// A lone member with a claim at /pg, and an emptyDir at /fast.
struct Lone : Scene {
  explicit Lone(std::vector<std::string> data = {"/pg/data"}, std::vector<std::string> others = {})
      : Scene("", "a:1", 1) {
    goal.allow_downtime = true;
    details(0).server.data_directories = std::move(data);
    details(0).server.other_directories = std::move(others);
    change("volumes/1", "{name: fast, emptyDir: {}}");
    change("containers/0/volumeMounts/1", "{name: fast, mountPath: /fast}");
  }

  void change(std::string_view field, std::string_view yaml) {
    for (json::value* each : {&admission(0).manifests.pod, &next_pod(0)})
      put(*each, fmt::format("/spec/{}", field), read_documents(yaml).at(0));
  }
  Fate fate() {
    details(0).storage = storage_of(member(0), details(0).server, admission(0).manifests);
    EXPECT_EQ(obstacle().empty(), details(0).storage.fate == Fate::kept) << obstacle();
    return details(0).storage.fate;
  }
};

TEST(Storage, FollowsTheDirectoriesAndNotAnyClaim) {
  EXPECT_EQ(Lone().fate(), Fate::kept);
  for (const char* path : {"/fast/data", "/pgdata", "/pg/../fast"})
    EXPECT_EQ(Lone({path}).fate(), Fate::lost) << path;
  EXPECT_EQ(Lone({"/pg/15", "/fast/16"}).fate(), Fate::lost);
  EXPECT_EQ(Lone({"/pg/data"}, {"/pg/wal"}).fate(), Fate::kept);
  EXPECT_EQ(Lone({"/pg/data"}, {"/pg/wal", "/fast/tablespace"}).fate(), Fate::partly_lost);
}

TEST(Storage, KnowsWhichVolumesLast) {
  const auto on = [](std::string_view source, std::string_view node = "null") {
    Lone lone;
    lone.change("volumes/0", fmt::format("{{name: data, {}}}", source));
    put(lone.next_pod(0), "/spec/nodeName", parse_json(node));
    return lone.fate();
  };
  EXPECT_EQ(on("nfs: {path: /x}"), Fate::kept);
  EXPECT_EQ(on("ephemeral: {volumeClaimTemplate: {}}"), Fate::lost);
  EXPECT_EQ(on("csi: {driver: x}"), Fate::unknown);
  EXPECT_EQ(on("hostPath: {path: /x}"), Fate::unknown);
  EXPECT_EQ(on("hostPath: {path: /x}", R"("node")"), Fate::kept);
}

TEST(Storage, NeedsTheNextPodToFindTheSameFolder) {
  Lone lone;
  lone.change("containers/0/volumeMounts/0", "{name: data, mountPath: /pg, subPathExpr: $(POD)}");
  lone.change("containers/0/env/0", "{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}");
  EXPECT_EQ(lone.fate(), Fate::kept);
  lone.change("containers/0/env/0", "{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}");
  EXPECT_EQ(lone.fate(), Fate::unknown);

  Lone moved;
  put(moved.next_pod(0), "/spec/volumes/0/persistentVolumeClaim/claimName", "other");
  EXPECT_EQ(moved.fate(), Fate::unknown);
}

TEST(Storage, CanBeStatedWhereTheContainerCannotBeAsked) {
  Lone lone({}, {});
  json::value& stateful_set = lone.admission(0).manifests.stateful_set = json::object{};
  EXPECT_EQ(lone.fate(), Fate::unknown);
  EXPECT_THAT(lone.obstacle(), HasSubstr("statefulset db rollout.patroni-hush/data-dir=PATH"));
  annotate(stateful_set, kDataDirAnnotation, "/pg/data");
  EXPECT_EQ(lone.fate(), Fate::kept);
  annotate(stateful_set, kWalDirAnnotation, "/fast/wal");
  EXPECT_EQ(lone.fate(), Fate::partly_lost);
  lone.details(0).server.data_directories = {"/fast/data"};
  EXPECT_EQ(lone.fate(), Fate::lost);
}

TEST(Storage, OfAContainerThatDoesNotRunGoesByItsVolumes) {
  Lone lone({}, {});
  lone.pod(0).patroni.running_since.reset();
  EXPECT_EQ(storage_of(lone.member(0), {}, lone.admission(0).manifests).fate, Fate::unknown);
  lone.change("containers/0/volumeMounts/1", "{name: fast, mountPath: /dev/shm}");
  EXPECT_EQ(storage_of(lone.member(0), {}, lone.admission(0).manifests).fate, Fate::kept);
}

TEST(Storage, FallsBackOnAnOperatorsLayout) {
  Lone lone({}, {});
  lone.pod(0).preset = "spilo";
  EXPECT_EQ(lone.fate(), Fate::lost);
  lone.change("containers/0/env/0", "{name: PGDATA, value: /pg/data}");
  EXPECT_EQ(lone.fate(), Fate::kept);
  lone.pod(0).preset = "patroni";
  EXPECT_EQ(lone.fate(), Fate::unknown);
}

TEST(Storage, ALoneMemberNeedsConsentToo) {
  Scene lone("", "a:1", 1);
  EXPECT_THAT(lone.obstacle(), HasSubstr("--allow-downtime"));
  lone.goal.allow_downtime = true;
  EXPECT_THAT(lone.steps(), ElementsAre("replace db-0 (it has no agent)"));
  lone.admission(0).trial.refusal = "no";
  EXPECT_THAT(lone.obstacle(), HasSubstr("no trial pod"));
  EXPECT_EQ(Scene("a:1", "a:2", 1).steps().size(), 2);
}

TEST(Storage, ThePlanNamesWhoIsClonedAgain) {
  Scene scene("", "a:1");
  scene.details(1).storage = {Fate::lost, "why"};
  scene.details(2).storage = {Fate::unknown, "why"};
  const std::vector<Step> steps = scene.plan().steps;
  EXPECT_THAT(steps.at(0).notes, ElementsAre("it will be cloned again: why"));
  EXPECT_THAT(steps.at(1).notes, ElementsAre("it may be cloned again: why"));
  EXPECT_THAT(steps.at(3).notes, IsEmpty());
  scene.details(0).storage.fate = Fate::partly_lost;
  EXPECT_THAT(scene.obstacle(), StartsWith("db-0 would lose a part of its data"));
}

}  // namespace
}  // namespace hush::rollout
