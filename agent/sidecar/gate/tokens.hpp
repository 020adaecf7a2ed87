#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kube/token.hpp"
#include "net/http_client.hpp"

namespace hush::gate {

// Knows for which callers the gate may answer in the API server's place: those with a token of this pod that
// the API server would accept.
//
// The token in the pod's file is one. But Patroni reads that file only once a minute, and up to 2.1.3 only
// once, so it may send an earlier token. Such a token counts once the API server has accepted it.
class Tokens {
 public:
  enum class Standing {
    foreign,   // not this pod's
    unproved,  // it names this pod, but the API server has not accepted it, or has refused it since
    accepted,
  };

  explicit Tokens(kube::Token& file) : file_(file) {}

  // `header` is the value of an Authorization header.
  Standing standing(std::string_view header);
  // The API server has answered a request that had this header.
  void answered(std::string_view header, unsigned status);

  // Returns the tokens in use that the API server may have stopped accepting: those that are no longer in the
  // file, or have expired by this node's clock.
  std::vector<std::string> in_doubt();
  // Asks the API server about those, for ever.
  Task<> keep_checking(net::HttpClient api);

 private:
  struct Known {
    std::string header;
    bool refused = false;
    Instant used;
  };

  Known* find(std::string_view header);
  Known& remember(std::string_view header);

  kube::Token& file_;
  std::vector<Known> known_;
};

}  // namespace hush::gate
