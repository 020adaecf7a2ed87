#include "net/stream.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "net/address.hpp"
#include "net/certificates.hpp"
#include "net/openssl.hpp"

namespace hush::net {

namespace asio = boost::asio;

namespace {

using Wait = asio::posix::stream_descriptor::wait_type;

// One attempt at a non-blocking operation: it got somewhere, or it has to wait.
struct Attempt {
  std::size_t count = 0;
  std::optional<Wait> wait;
};

[[noreturn]] void throw_errno() {
  throw Failure(std::generic_category().message(errno));
}

// SSL_get_error needs an empty queue. Looking at it is much cheaper than clearing it.
void clear_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

bool is_certificate_alert(unsigned long error) {
  constexpr std::array kAlerts{
      SSL_AD_UNKNOWN_CA,          SSL_AD_BAD_CERTIFICATE,         SSL_AD_CERTIFICATE_UNKNOWN,
      SSL_AD_CERTIFICATE_EXPIRED, SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_DECRYPT_ERROR};
  return std::ranges::count(kAlerts, ERR_GET_REASON(error) - SSL_AD_REASON_OFFSET) > 0;
}

void set_option(int socket, int level, int name, long value) {
  const auto narrow = static_cast<int>(value);
  ::setsockopt(socket, level, name, &narrow, sizeof narrow);
}

}  // namespace

// OpenSSL works on the socket itself and Asio only waits for readiness. Unlike asio::ssl::stream,
// that holds no buffers for an idle connection, and most of the agent's connections are idle.
struct Stream::State {
  asio::posix::stream_descriptor socket;
  asio::steady_timer expiry;
  openssl::Session tls;
  const char* closed_because = nullptr;
  unsigned reads_without_waiting = 0;
  bool short_read = false;

  State(const Executor& executor, int descriptor) : socket(executor, descriptor), expiry(executor) {}

  int descriptor() {
    if (closed_because != nullptr) throw Failure(closed_because);
    return socket.native_handle();
  }

  void close(const char* reason) {
    if (closed_because != nullptr) return;
    closed_because = reason;
    boost::system::error_code ignored;
    socket.close(ignored);  // NOLINT(bugprone-unused-return-value): it is closed either way
    expiry.cancel();
  }

  void keep_alive(const Keepalive& keepalive) {
    if (closed_because != nullptr) return;
    constexpr long kProbes = 3;
    static constexpr long kKernelLimit = 32767;
    const auto seconds = [](Duration duration) { return std::clamp<long>(duration / 1s, 1, kKernelLimit); };
    const int open = descriptor();
    set_option(open, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(open, IPPROTO_TCP, TCP_KEEPIDLE, seconds(keepalive.idle));
    set_option(open, IPPROTO_TCP, TCP_KEEPINTVL, seconds((keepalive.timeout - keepalive.idle) / kProbes));
    set_option(open, IPPROTO_TCP, TCP_KEEPCNT, kProbes);
    set_option(open, IPPROTO_TCP, TCP_USER_TIMEOUT, seconds(keepalive.timeout) * 1000);
  }

  Task<> wait(Wait type) {
    reads_without_waiting = 0;
    boost::system::error_code seen_by_the_next_attempt;
    co_await socket.async_wait(type, asio::redirect_error(asio::use_awaitable, seen_by_the_next_attempt));
  }

  static Attempt plain_outcome(ssize_t count, Wait type) {
    if (count >= 0) return {static_cast<std::size_t>(count)};
    if (errno != EAGAIN && errno != EINTR) throw_errno();
    return {0, type};
  }

  Attempt tls_outcome(int count) const {
    switch (SSL_get_error(tls.get(), count)) {
      case SSL_ERROR_NONE:
        return {static_cast<std::size_t>(count)};
      case SSL_ERROR_WANT_READ:
        return {0, Wait::wait_read};
      case SSL_ERROR_WANT_WRITE:
        return {0, Wait::wait_write};
      case SSL_ERROR_ZERO_RETURN:
        return {};
      case SSL_ERROR_SYSCALL:
        throw_errno();
      default:
        break;
    }
    const bool rejected = SSL_is_server(tls.get()) == 1 && is_certificate_alert(ERR_peek_error());
    const auto reason = openssl::take_error();
    if (rejected) throw Failure("the client rejects the certificate: " + reason, Failure::Kind::untrusted);
    const auto verdict = SSL_get_verify_result(tls.get());
    if (verdict != X509_V_OK && SSL_get_verify_mode(tls.get()) != SSL_VERIFY_NONE) {
      throw Failure(reason + ": " + X509_verify_cert_error_string(verdict), Failure::Kind::untrusted);
    }
    throw Failure("TLS: " + reason);
  }

  // Whether a read would most likely find nothing, and so only cost a system call.
  bool drained() const {
    return short_read && closed_because == nullptr && (!tls || SSL_has_pending(tls.get()) == 0);
  }

  Attempt try_read(std::string& buffer) {
    const int from = descriptor();
    std::array<char, 16384> block;  // the largest TLS record
    clear_errors();
    const auto attempt = tls ? tls_outcome(SSL_read(tls.get(), block.data(), block.size()))
                             : plain_outcome(::recv(from, block.data(), block.size(), 0), Wait::wait_read);
    buffer.append(block.data(), attempt.count);
    short_read = attempt.count > 0 && attempt.count < block.size() / 2;
    return attempt;
  }

  Attempt try_write(std::string_view data) {
    const int to = descriptor();
    if (!tls) return plain_outcome(::send(to, data.data(), data.size(), MSG_NOSIGNAL), Wait::wait_write);
    clear_errors();
    return tls_outcome(
        SSL_write(tls.get(), data.data(), static_cast<int>(std::min<std::size_t>(data.size(), 1 << 20))));
  }

  void begin_tls(const TlsContext& context) {
    tls.reset(SSL_new(context.native()));
    if (!tls || SSL_set_fd(tls.get(), descriptor()) != 1) throw Failure("TLS: " + openssl::take_error());
  }

  Task<> handshake() {
    for (;;) {
      descriptor();
      clear_errors();
      const auto attempt = tls_outcome(SSL_do_handshake(tls.get()));
      if (attempt.count > 0) co_return;
      if (!attempt.wait) throw Failure("closed during the TLS handshake");
      co_await wait(*attempt.wait);
    }
  }
};

Stream::Stream(const Executor& executor, os::Descriptor socket)
    : state_(std::make_shared<State>(executor, socket.get())) {
  set_option(socket.release(), IPPROTO_TCP, TCP_NODELAY, 1);
}

Task<> Stream::wait_until_ready(bool to_write) {
  const auto state = state_;
  co_await state->wait(to_write ? Wait::wait_write : Wait::wait_read);
  state->descriptor();
}

Task<> Stream::finish_connecting() {
  co_await wait_until_ready(true);
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(state_->descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) throw Failure(std::generic_category().message(error));
}

Task<> Stream::handshake_as_client(const TlsContext& tls, const std::string& server_name) {
  const auto state = state_;
  state->begin_tls(tls);
  auto* session = state->tls.get();
  SSL_set_connect_state(session);
  bool named = true;
  if (is_ip(server_name)) {
    named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), server_name.c_str()) == 1;
  } else if (!server_name.empty()) {
    named = SSL_set_tlsext_host_name(session, server_name.c_str()) == 1 &&
            SSL_set1_host(session, server_name.c_str()) == 1;
  }
  if (!named) throw Failure("TLS: the server's name cannot be checked: " + openssl::take_error());
  co_await state->handshake();
}

Task<> Stream::handshake_as_server(const TlsContext& tls) {
  const auto state = state_;
  state->begin_tls(tls);
  SSL_set_accept_state(state->tls.get());
  co_await state->handshake();
}

Task<bool> Stream::read_into(std::string& buffer) {
  const auto state = state_;
  // A sender that never pauses must not have the event loop to itself.
  if (++state->reads_without_waiting % 4 == 0) co_await yield();
  if (state->drained()) co_await state->wait(Wait::wait_read);
  for (;;) {
    const auto attempt = state->try_read(buffer);
    if (!attempt.wait) co_return attempt.count > 0;
    co_await state->wait(*attempt.wait);
  }
}

Task<> Stream::write(std::string_view data) {
  const auto state = state_;
  while (!data.empty()) {
    const auto attempt = state->try_write(data);
    if (attempt.wait) {
      co_await state->wait(*attempt.wait);
    } else if (attempt.count == 0) {
      throw Failure("closed by the other side");
    }
    data.remove_prefix(attempt.count);
  }
}

void Stream::close() {
  state_->close("connection closed");
}

void Stream::expire_at(Instant deadline) {
  state_->expiry.expires_at(deadline);
  if (deadline == Instant::max() || state_->closed_because != nullptr) return;
  state_->expiry.async_wait([weak = std::weak_ptr(state_)](boost::system::error_code /*cancelled*/) {
    const auto state = weak.lock();
    if (state && state->expiry.expiry() <= Clock::now()) state->close("timed out");
  });
}

void Stream::keep_alive(const Keepalive& keepalive) {
  state_->keep_alive(keepalive);
}

void Stream::discard_unsent_on_close() {
  constexpr linger kAbort{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(state_->descriptor(), SOL_SOCKET, SO_LINGER, &kAbort, sizeof kAbort);
}

bool Stream::hung_up() const {
  if (state_->closed_because != nullptr) return true;
  pollfd socket{.fd = state_->descriptor(), .events = POLLRDHUP};
  return ::poll(&socket, 1, 0) > 0;
}

std::string Stream::peer_fingerprint() const {
  return fingerprint(state_->tls ? SSL_get0_peer_certificate(state_->tls.get()) : nullptr);
}

void KeepaliveGroup::add(Stream& stream) {
  std::erase_if(streams_, [](const auto& each) { return each.expired(); });
  streams_.push_back(stream.state_);
  stream.keep_alive(keepalive_);
}

void KeepaliveGroup::set(const Keepalive& keepalive) {
  if (std::exchange(keepalive_, keepalive) == keepalive) return;
  for (const auto& each : streams_) {
    if (const auto state = each.lock()) state->keep_alive(keepalive);
  }
}

Task<> pump(Stream from, Stream to) {
  try {
    for (std::string data;; data.clear()) {
      if (!co_await from.read_into(data)) break;
      co_await to.write(data);
    }
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): both sides learn of it by the close
  }
  from.close();
  to.close();
}

}  // namespace hush::net
