#pragma once

#include <map>
#include <optional>
#include <string>

#include "kube/client.hpp"
#include "sidecar/mirror/driver.hpp"

namespace hush::mirror {

// Carries out the machines' requests to the API server: the list, the watch, and single reads and writes.
class Source {
 public:
  // The largest list that is read, unless the worker's memory limit asks for less.
  static constexpr Bytes kLargestList{16 << 20};

  Source(Executor executor, Driver& driver, kube::Client client, std::string name_space,
         Bytes largest_list = kLargestList);

 private:
  Task<> list(machines::act::ListPods order);
  Task<> watch(machines::act::OpenWatch order);
  Task<> read(std::string name);
  Task<> write(machines::act::WriteStatus order);

  Executor executor_;
  Driver& driver_;
  std::string name_space_;
  Bytes largest_list_;
  // Like Patroni, the mirror goes from one list or watch to the next on the same connection. That works
  // while the API server takes no new ones.
  kube::Client client_;
  std::map<machines::Id, std::optional<net::Stream>> watches_;  // those that are wanted
};

}  // namespace hush::mirror
