#include "tools/cluster/requests.hpp"

#include <exception>

#include <boost/asio/this_coro.hpp>

namespace hush::cluster {
namespace {

struct Workers {
  std::size_t busy = 0;
  std::exception_ptr error;
  net::Signal ended;

  Task<> run(Task<> task) {
    try {
      co_await std::move(task);
    } catch (const Failure&) {
      error = std::current_exception();
    }
    --busy;
    ended.notify();
  }
};

}  // namespace

Task<boost::json::value> get_if_exists(Session& session, std::string path) {
  try {
    co_return co_await session.get(std::move(path));
  } catch (const Failure& failure) {
    if (!failure.refused(404)) throw;
  }
  co_return boost::json::value();
}

Task<> in_parallel(std::size_t count, std::size_t width, const std::function<Task<>(std::size_t)>& work,
                   std::optional<Duration> patience) {
  const auto executor = co_await boost::asio::this_coro::executor;
  Workers workers;
  const std::function<bool()> has_room = [&] { return workers.busy < width; };
  for (std::size_t i = 0; i < count; ++i) {
    co_await workers.ended.wait_until(has_room, patience ? Clock::now() + *patience : Instant::max());
    if (workers.error) break;
    ++workers.busy;
    net::spawn(executor, workers.run(work(i)));
  }
  while (workers.busy > 0) co_await workers.ended.wait();
  if (workers.error) std::rethrow_exception(workers.error);
}

}  // namespace hush::cluster
