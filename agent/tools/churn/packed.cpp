#include "tools/churn/packed.hpp"

#include <functional>
#include <new>
#include <string>
#include <string_view>

#include <boost/json/serialize.hpp>
#include <zlib.h>

#include "base/json.hpp"

namespace hush::churn {
namespace {

namespace json = boost::json;

// Longer than any name by which the elements of a list are paired.
constexpr std::size_t kBulky = 512;

void digest_text(json::value& value, bool secret, bool all) {
  if (json::string* text = value.if_string()) {
    if (all || text->size() > kBulky) *text = std::to_string(std::hash<std::string_view>{}(*text));
  } else if (json::array* list = value.if_array()) {
    for (json::value& item : *list) digest_text(item, secret, all);
  } else if (json::object* map = value.if_object()) {
    for (auto& member : *map) {
      const bool annotations = member.key() == "annotations";
      if (annotations && !secret) continue;
      digest_text(member.value(), secret, all || (secret && (annotations || member.key() == "data")));
    }
  }
}

}  // namespace

void redact(json::value& object, bool secret) {
  digest_text(object, secret, false);
}

// zlib takes bytes as unsigned char. With buffers of these sizes, it can only fail for lack of memory.
Packed::Packed(const json::value& object) {
  const std::string text = json::serialize(object);
  size_ = text.size();
  uLongf length = compressBound(size_);
  packed_.resize(length);
  if (compress2(packed_.data(), &length, reinterpret_cast<const Bytef*>(text.data()), size_, Z_BEST_SPEED) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  packed_ = std::vector(packed_.begin(), packed_.begin() + static_cast<std::ptrdiff_t>(length));
}

json::value Packed::restore() const {
  std::string text(size_, '\0');
  uLongf length = size_;
  if (uncompress(reinterpret_cast<Bytef*>(text.data()), &length, packed_.data(), packed_.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  return parse_json(text);
}

}  // namespace hush::churn
