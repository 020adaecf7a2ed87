#include "sidecar/metrics/page.hpp"

#include <ctime>
#include <filesystem>

#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace hush::metrics {
namespace {

using prometheus::MetricType;

constexpr const char* kPrefix = "patroni_hush_";

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace

Page& Page::start(std::string name, std::string help, MetricType type) {
  families_.push_back({std::move(name), std::move(help), type});
  return *this;
}

Page& Page::gauge(const std::string& name, std::string help) {
  return start(kPrefix + name, std::move(help), MetricType::Gauge);
}

Page& Page::counter(const std::string& name, std::string help) {
  return start(kPrefix + name, std::move(help), MetricType::Counter);
}

void Page::histogram(const std::string& name, std::string help, const prometheus::Histogram& histogram) {
  start(kPrefix + name, std::move(help), MetricType::Histogram);
  families_.back().metric.push_back(histogram.Collect());
}

Page& Page::add_series(double value, const Labels& labels) {
  auto& series = families_.back().metric.emplace_back();
  for (const auto& [name, text] : labels) series.label.push_back({name, printable(text)});
  series.gauge.value = series.counter.value = value;
  return *this;
}

void Page::add_process() {
  start("process_cpu_seconds_total", "User and system CPU time.", MetricType::Counter)
      .add(seconds_on(CLOCK_PROCESS_CPUTIME_ID));

  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  start("process_max_fds", "The limit on open file descriptors.", MetricType::Gauge)
      .add(descriptors.rlim_cur);
  std::error_code unreadable;
  const auto open = std::distance(std::filesystem::directory_iterator("/proc/self/fd", unreadable), {});
  if (!unreadable) start("process_open_fds", "Open file descriptors.", MetricType::Gauge).add(open - 1);

  const auto stat = os::read_file("/proc/self/stat");
  if (!stat) return;
  // proc(5) numbers the fields from 1. The third follows the command's name, which may hold spaces.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 2), ' ');
  const auto field = [&](std::size_t number) {
    return static_cast<double>(parse_integer<std::uint64_t>(fields.at(number - 3)).value_or(0));
  };
  const auto booted = static_cast<std::int64_t>(seconds_on(CLOCK_REALTIME) - seconds_on(CLOCK_BOOTTIME));
  start("process_start_time_seconds", "When the process started, in seconds since 1970.", MetricType::Gauge)
      .add(static_cast<double>(booted) + field(22) / static_cast<double>(::sysconf(_SC_CLK_TCK)));
  start("process_virtual_memory_bytes", "Virtual memory.", MetricType::Gauge).add(field(23));
  start("process_resident_memory_bytes", "Resident memory, shared libraries included.", MetricType::Gauge)
      .add(field(24) * static_cast<double>(::sysconf(_SC_PAGESIZE)));
}

std::string Page::text() const {
  auto filled = families_;
  std::erase_if(filled, [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
  return prometheus::TextSerializer().Serialize(filled);
}

}  // namespace hush::metrics
