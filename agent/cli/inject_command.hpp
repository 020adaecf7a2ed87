#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "injector/inject/config.hpp"

namespace hush::cli {

// What every command that injects takes from its flags.
struct InjectorOptions {
  std::string api_host;
  std::uint16_t api_port = 443;
  std::string image;
  std::string config_file;
};

// --api-ip, --api-port, --image and --config
std::vector<Flag> injector_flags(InjectorOptions& options);
Result<inject::Config> load_injector_config(const InjectorOptions& options);

Command inject_command();

}  // namespace hush::cli
