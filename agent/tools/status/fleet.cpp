#include "tools/status/fleet.hpp"

#include <algorithm>
#include <utility>

#include "tools/status/listing.hpp"

namespace hush::status {

Fleet::Source::Source(cluster::Session& session, kube::Collection collection, bool holds_pods)
    : pods(holds_pods),
      follower(session, std::move(collection),
               {.begin_list =
                    [this] {
                      listing = true;
                      listed.clear();
                    },
                .end_list =
                    [this] {
                      listing = false;
                      members = std::exchange(listed, {});
                    },
                .update =
                    [this](const boost::json::value& json) {
                      const JsonView object = json;
                      if (auto member = pods ? Member() : read_member(object)) {
                        (listing ? listed : members)[object.qualified_name()] = std::move(*member);
                      }
                    },
                .remove = [this](const std::string& name) { members.erase(name); }}) {}

Task<> Fleet::load() {
  for (const StoreResource& store : kStores) {
    kube::Collection collection{kube::path(store.group_version, session_.name_space(), store.resource),
                                std::string(kReportSelector)};
    try {
      co_await sources_.emplace_back(session_, std::move(collection), false).follower.list();
    } catch (const Failure& error) {
      if (!error.refused(403)) throw;
      if (warning_.empty()) warning_ = session_.explain(error);
      sources_.pop_back();
    }
  }
  if (!warning_.empty() && members().empty()) throw advice(warning_);
  if (!session_.selector().empty()) {
    kube::Collection pods{kube::path("v1", session_.name_space(), "pods"), session_.selector()};
    co_await sources_.emplace_back(session_, std::move(pods), true).follower.list();
  }
}

Task<> Fleet::follow() {
  for (Source& source : sources_) co_await source.follower.watch();
}

std::vector<Member> Fleet::members() const {
  const auto selected = std::ranges::find_if(sources_, &Source::pods);
  std::vector<Member> all;
  for (const Source& source : sources_) {
    if (source.pods) continue;
    for (const auto& [name, member] : source.members) {
      if (selected == sources_.end() || selected->members.contains(member.qualified_name()))
        all.push_back(member);
    }
  }
  return in_order(std::move(all));
}

bool Fleet::reconnecting() const {
  return std::ranges::any_of(sources_, [](const Source& source) { return source.follower.reconnecting(); });
}

std::string Fleet::problem() const {
  for (const Source& source : sources_) {
    if (!source.follower.problem().empty()) return source.follower.problem();
  }
  return "";
}

}  // namespace hush::status
