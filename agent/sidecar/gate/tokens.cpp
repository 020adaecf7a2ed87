#include "sidecar/gate/tokens.hpp"

#include <algorithm>

#include <openssl/crypto.h>

#include "base/base64.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace hush::gate {
namespace {

constexpr std::size_t kMostTokens = 4;
// The API server itself remembers for this long that a token is good.
constexpr Duration kCheckEvery = 10s;
// A token is forgotten once its callers have used only others for this long.
constexpr Duration kUnusedAfter = 1min;

bool same_secret(std::string_view a, std::string_view b) {
  return !a.empty() && a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

// What a JSON Web Token says of itself. Only the API server can tell whether that is true.
boost::json::value claims_of(std::string_view header) {
  const auto parts = split(header, '.');
  if (parts.size() != 3) return nullptr;
  std::string text(parts[1]);
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  return parse_json(decode_base64(text).value_or(""));
}

bool name_the_same_pod(std::string_view a, std::string_view b) {
  const auto identity = [](std::string_view header) {
    const auto claims = claims_of(header);
    return std::pair(JsonView(claims)["sub"].str(), JsonView(claims)["kubernetes.io"]["pod"]["uid"].str());
  };
  const auto first = identity(a);
  return !first.first.empty() && first == identity(b);
}

bool has_expired(std::string_view header) {
  const auto claims = claims_of(header);
  const auto expiry = JsonView(claims)["exp"].integer();
  return expiry && *expiry <= std::chrono::system_clock::now().time_since_epoch() / 1s;
}

}  // namespace

Tokens::Known* Tokens::find(std::string_view header) {
  const auto found =
      std::ranges::find_if(known_, [&](const Known& known) { return same_secret(known.header, header); });
  return found == known_.end() ? nullptr : &*found;
}

Tokens::Known& Tokens::remember(std::string_view header) {
  if (known_.size() == kMostTokens) known_.erase(std::ranges::min_element(known_, {}, &Known::used));
  return known_.emplace_back(Known{std::string(header), false, Clock::now()});
}

Tokens::Standing Tokens::standing(std::string_view header) {
  auto* known = find(header);
  if (known == nullptr) {
    const auto& current = file_.authorization();
    if (!same_secret(header, current))
      return name_the_same_pod(header, current) ? Standing::unproved : Standing::foreign;
    known = &remember(header);
  }
  known->used = Clock::now();
  return known->refused ? Standing::unproved : Standing::accepted;
}

void Tokens::answered(std::string_view header, unsigned status) {
  const bool accepted = status / 100 == 2;
  if ((!accepted && status != 401) || standing(header) == Standing::foreign) return;
  if (auto* known = find(header)) {
    if (!std::exchange(known->refused, !accepted) && !accepted)
      log::warn("the API server refuses a token of this pod, so all requests that carry it are passed");
  } else if (accepted) {
    remember(header);
  }
}

std::vector<std::string> Tokens::in_doubt() {
  const auto& current = file_.authorization();
  const auto last_use = known_.empty() ? Instant() : std::ranges::max(known_, {}, &Known::used).used;
  std::erase_if(known_, [&](const Known& known) {
    return known.header != current && last_use - known.used > kUnusedAfter;
  });
  std::vector<std::string> headers;
  for (const auto& known : known_) {
    if (!known.refused && (known.header != current || has_expired(known.header)))
      headers.push_back(known.header);
  }
  return headers;
}

Task<> Tokens::keep_checking(net::HttpClient api) {
  for (;;) {
    co_await net::tick(kCheckEvery);
    for (const auto& header : in_doubt()) {
      try {
        // Anybody may read this, but not with a bad token.
        const auto response = co_await api.fetch(
            {.target = "/version", .headers = {{"Authorization", header}}}, kCheckEvery, 64 << 10);
        if (response.status == 401) answered(header, response.status);
      } catch (const Failure& failure) {
        log::debug("cannot check a token: {}", failure.what());
      }
    }
  }
}

}  // namespace hush::gate
