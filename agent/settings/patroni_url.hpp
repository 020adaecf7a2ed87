#pragma once

#include "net/address.hpp"

namespace hush::settings {

// The scheme is required, because neither is a safe guess.
inline Result<net::Url> parse_patroni_url(std::string_view text) {
  if (text.find("://") == std::string_view::npos)
    return Error{"the scheme is missing; use http://HOST:PORT or https://HOST:PORT"};
  return net::parse_url(text);
}

}  // namespace hush::settings
