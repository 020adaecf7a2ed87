#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <tl/expected.hpp>

// The two ways to fail. Parsers and system calls return an Error. Tasks, and readers of whole documents,
// throw a Failure. Either text is a sentence for a person with no full stop, so that context can go before
// it.
namespace hush {

struct Error {
  std::string message;

  // So that a function can say `return Error{...}`.
  template <class T>
  operator tl::expected<T, Error>() const {
    return tl::unexpected<Error>(*this);
  }
};

template <class T = void>
using Result = tl::expected<T, Error>;

class Failure : public std::runtime_error {
 public:
  enum class Kind {
    network,      // no usable answer came
    untrusted,    // the other side's certificate was not accepted
    refused,      // the API server answered `status`
    bad_message,  // the other side broke HTTP's rules or a limit; a server should answer `status`
    bad_input,    // a manifest or a configuration cannot be read
    advice,       // it ends a command, and the text already says what to do
  };

  explicit Failure(const std::string& message, Kind of_kind = Kind::network, unsigned http_status = 0)
      : std::runtime_error(message), kind(of_kind), status(http_status) {}

  bool refused() const { return kind == Kind::refused; }
  bool refused(unsigned with_status) const { return refused() && status == with_status; }

  Kind kind;
  unsigned status;
};

inline Failure bad_input(const std::string& message) {
  return Failure(message, Failure::Kind::bad_input);
}

inline Failure advice(const std::string& message) {
  return Failure(message, Failure::Kind::advice);
}

template <class T>
T or_fail(Result<T> result) {
  if (!result) throw Failure(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace hush
