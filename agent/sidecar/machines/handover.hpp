#pragma once

#include <deque>
#include <optional>

#include "sidecar/machines/handover_messages.hpp"
#include "sidecar/machines/turn.hpp"

namespace hush::machines {

// Decides who accepts on Patroni's port, and when relayed connections are cut so that they move. The
// supervisor and the spare each run one: they gather the Facts, call step(), and carry out the Orders.
//
// Cutting a connection makes Patroni list again. So whenever there is a choice, that happens only just after
// the worker has seen that lists work.
class Handover {
 public:
  enum class Role { supervisor, spare };

  enum class State {
    relaying,         // no worker serves, or the mode is relay, so this process accepts and relays
    handing_over,     // the worker accepts, and the relayed connections are being cut
    serving,          // the worker carries every connection (the supervisor only)
    standing_by,      // the agent has the port (the spare only)
    aside,            // Patroni rejects the gate's certificate, so the relay keeps its connections
    off,              // the port is closed
    off_unconfirmed,  // the same, but the present worker has not seen the mode `off` yet
  };

  // What outlasts the container, in the state dir.
  struct Memory {
    bool off = false;
    bool untrusted = false;
    bool operator==(const Memory&) const = default;
  };

  struct Facts {
    std::uint64_t port = 0;  // the identity of this process's listening socket, or 0 if it has none
    bool relay_in_use = false;
    bool relay_wants_lists = false;
    std::optional<SiblingHeartbeat> sibling;  // while the other container is up
    bool stopping = false;

    // For the spare: the agent has left the mark `off`.
    bool marked_off = false;

    // For the supervisor.
    bool has_fallback = false;  // Patroni can reach the API server when the port is closed
    bool ca_installed = false;  // the trust dir holds the gate's CA
    std::optional<std::uint64_t>
        worker_port;         // the socket that the worker was given, while there is a worker
    WorkerHeartbeat worker;  // its last one
  };

  struct Orders {
    enum class Port { leave, open, close };
    Port port = Port::leave;
    bool accept = false;     // the relay accepts new connections
    bool hand_over = false;  // the relays cut their connections, while it is before `listed_until`
    Instant listed_until;
    bool may_leave = false;  // after SIGTERM, if the other container covers

    bool worker_gets_port = false;
    bool retire_worker = false;   // it has the wrong socket or is not well, so it is to accept no more
    bool replace_worker = false;  // and it can be ended now
    bool wants_lists = false;
    bool untrusted = false;  // for the member's status
  };

  Handover(Role role, Memory memory);

  // The only actions that it adds to `turn` are log lines.
  Orders step(Turn& turn, const Facts& facts);

  State state() const { return state_; }
  Memory memory() const { return {is_off(), untrusted_}; }

 private:
  bool is_off() const { return state_ == State::off || state_ == State::off_unconfirmed; }
  bool worker_gets_port(const Facts& facts) const {
    return facts.ca_installed && state_ != State::aside && !relay_mode_;
  }
  bool worker_must_retire(const Facts& facts) const;

  void observe(Turn& turn, const Facts& facts);
  bool patroni_rejects_gate(Turn& turn) const;
  State next_for_supervisor(Turn& turn, const Facts& facts) const;
  void enter(Turn& turn, State next);
  Orders step_supervisor(Turn& turn, const Facts& facts);
  Orders step_spare(const Facts& facts);

  Role role_;
  State state_;
  bool untrusted_;  // from a rejection until a Patroni has connected to the gate
  bool relayed_while_untrusted_;
  bool relay_mode_ = false;

  std::uint64_t rejections_seen_ = 0;
  std::deque<Instant> rejections_;           // the latest, since a Patroni was last connected to the gate
  std::optional<Instant> gate_idle_since_;   // the worker serves, and no Patroni is connected to it
  std::optional<Instant> relay_idle_since_;  // in the state `aside`
};

}  // namespace hush::machines
