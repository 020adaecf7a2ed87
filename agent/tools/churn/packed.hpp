#pragma once

#include <cstddef>
#include <vector>

#include <boost/json/value.hpp>

namespace hush::churn {

// Cuts an object down to what a diff needs. Bulky text outside annotations becomes its digest, and so
// does every value of a Secret, its annotations included: `kubectl apply` copies the data into one.
void redact(boost::json::value& object, bool secret);

// The last version of an object, compressed. Ten thousand parsed pods would take gigabytes.
class Packed {
 public:
  Packed() = default;
  explicit Packed(const boost::json::value& object);

  [[nodiscard]] boost::json::value restore() const;
  [[nodiscard]] bool empty() const { return packed_.empty(); }

 private:
  std::vector<unsigned char> packed_;
  std::size_t size_ = 0;
};

}  // namespace hush::churn
