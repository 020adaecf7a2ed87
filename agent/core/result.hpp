#pragma once

#include <concepts>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

namespace hush {

// A sentence for a person, with no full stop, so that callers can put context before it.
struct Error {
  std::string message;
};

// A value or an Error: the part of C++23's std::expected that is needed. Boost's result cannot hold
// a string beside an error that is made from a string.
template <class T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(Error error) : outcome_(std::in_place_index<1>, std::move(error)) {}
  template <class U = T>
    requires(std::convertible_to<U, T> && !std::same_as<std::remove_cvref_t<U>, Result> &&
             !std::same_as<std::remove_cvref_t<U>, Error>)
  Result(U&& value) : outcome_(std::in_place_index<0>, std::forward<U>(value)) {}

  explicit operator bool() const { return has_value(); }
  bool has_value() const { return outcome_.index() == 0; }

  T& operator*() & { return std::get<0>(outcome_); }
  T&& operator*() && { return std::get<0>(std::move(outcome_)); }
  const T& operator*() const& { return std::get<0>(outcome_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

  const Error& error() const { return std::get<1>(outcome_); }

 private:
  std::variant<T, Error> outcome_;
};

}  // namespace hush
