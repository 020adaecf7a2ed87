#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/log.hpp"
#include "kube/watch.hpp"
#include "sidecar/rules/members.hpp"

namespace hush::mirror {

// The agent's one list-and-watch of the cluster's pods.
class Mirror {
 public:
  // A write to the own pod, from when the gate passes it. Unless it is finished, its outcome is unknown.
  class Write {
   public:
    explicit Write(Mirror& mirror);
    Write(const Write&) = delete;
    Write& operator=(const Write&) = delete;
    ~Write();

    void applied(rules::Pod reply);
    void refused() { known_ = true; }

   private:
    Mirror& mirror_;
    bool known_ = false;
  };

  Mirror(kube::Client& client, std::string name_space, rules::Pod own);

  Task<> run();

  // Starts on the pods that `selector` matches, in place of any others.
  void follow(rules::Labels selector);
  const std::optional<rules::Labels>& selector() const { return selector_; }

  // Lists again, because the watch may have gone stale.
  void refresh();

  // The watch is up, and this pod is among its pods.
  bool live() const { return up_ && own() != nullptr; }
  // It is live, and nothing is under way that could show it to be wrong.
  bool settled() const { return live() && !listing_ && writes_in_flight_ == 0; }
  // Whether it is worth waiting for it to settle.
  bool settling() const { return !settled() && (up_ ? listing_ || writes_in_flight_ > 0 : first_attempt_); }
  // Goes up with each write that the gate passes.
  std::uint64_t writes_begun() const { return writes_begun_; }
  // When the own pod's status last changed with no such write to explain it, unless one has passed since.
  std::optional<Instant> status_written_past_gate() const { return written_past_gate_; }

  const rules::Members& members() const { return members_; }
  const rules::Pod* own() const;
  // The own pod as last seen, in the mirror or outside it.
  const rules::Pod& self() const { return own() != nullptr ? *own() : outside_; }
  void saw_self(rules::Pod pod);

  void lay(const rules::Pod& pod, std::string status);
  void lift(std::string_view name, rules::ResourceVersion from = {});

  // Notified after any change to any of the above.
  net::Signal& changed() { return changed_; }
  // Gets each watch event for Patroni, or nothing where Patroni has to list again to catch up.
  std::function<void(const std::optional<std::string>&)> on_event;

 private:
  Task<> list_and_watch();
  void apply(const kube::Event& event);
  void announce(std::string_view type, const std::string& name);

  kube::Client& client_;
  std::string name_space_;
  rules::Pod outside_;
  std::optional<rules::Labels> selector_;
  rules::Members members_;
  std::unique_ptr<kube::Watch> watch_;
  bool up_ = false;
  bool first_attempt_ = false;
  bool listing_ = false;
  std::uint64_t refreshes_ = 0;
  std::uint64_t writes_begun_ = 0;
  unsigned writes_in_flight_ = 0;
  std::optional<Instant> written_past_gate_;
  net::Signal changed_;
  log::Trouble trouble_;
};

}  // namespace hush::mirror
