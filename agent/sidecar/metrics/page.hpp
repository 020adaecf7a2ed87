#pragma once

#include <string>
#include <utility>
#include <vector>

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>

namespace hush::metrics {

// One answer to a scrape. Start a family, then add its series. Names get the prefix patroni_hush_.
class Page {
 public:
  using Labels = std::vector<std::pair<std::string, std::string_view>>;

  Page& gauge(const std::string& name, std::string help);
  Page& counter(const std::string& name, std::string help);
  void histogram(const std::string& name, std::string help, const prometheus::Histogram& histogram);

  template <class Number>
  Page& add(Number value, const Labels& labels = {}) {
    return add_series(static_cast<double>(value), labels);
  }

  // The usual process_* metrics, of the calling process.
  void add_process();

  std::string text() const;

 private:
  Page& start(std::string name, std::string help, prometheus::MetricType type);
  Page& add_series(double value, const Labels& labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace hush::metrics
