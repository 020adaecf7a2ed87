#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/json_edit.hpp"

namespace hush::inject {

// Flags of `patroni-hush agent`, by their names without the dashes.
using AgentSettings = std::map<std::string, std::string, std::less<>>;

// Picks out a pod and its Patroni container. All that is set must hold.
struct Match {
  // "*" stands for any value.
  std::map<std::string, std::string> labels;
  std::string container;
  std::vector<std::string> variables;
  // The file name of a program that the container's command starts.
  std::string program;
  // A part of the image's name, without its registry, folders and tag.
  std::string image;
  // The container declares or probes each.
  std::vector<std::uint16_t> ports;
  // The container has `envFrom`, which hides variables from the injector.
  bool env_from = false;
};

// What the injector needs to know about one operator's pods. Paths are those in the Patroni container.
struct Preset {
  std::string name;
  std::vector<Match> match;
  // If set, why such pods must be left alone.
  std::string refuse;
  std::string socket_directory;
  // The pod names no user, but its fsGroup is the number of the image's `postgres`.
  bool user_from_fs_group = false;
  std::string secret_user_key = "username";
  std::string rest_ca;
  AgentSettings agent;
};

// The containers in which this preset recognises Patroni: several only if nothing tells them apart. If
// `named` is not empty, only that one can be.
std::vector<JsonView> find_patroni(const Preset& preset, JsonView pod, std::string_view named);

}  // namespace hush::inject
