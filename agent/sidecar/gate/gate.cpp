#include "sidecar/gate/gate.hpp"

#include "sidecar/gate/connection.hpp"

namespace hush::gate {
namespace {

// Patroni's own connections do not count.
constexpr std::size_t kMostConnections = 128;

}  // namespace

Gate::Gate(const Executor& executor, os::Descriptor socket, Context context, net::AcceptObserver on_accept)
    : executor_(executor),
      context_(std::move(context)),
      listener_(
          executor, std::move(socket), kMostConnections,
          [this](net::Stream client) { return serve(std::move(client)); }, std::move(on_accept)) {}

Task<> Gate::serve(net::Stream client) {
  bool patroni = false;
  const auto session = std::make_shared<Connection>(executor_, context_, client, [&] {
    if (std::exchange(patroni, true)) return;
    listener_.exempt(client);
    if (++patroni_connections_ == 1) on_patroni_came_or_went();
  });
  co_await session->run();
  if (patroni && --patroni_connections_ == 0) on_patroni_came_or_went();
}

}  // namespace hush::gate
