#include <memory>

#include "base/version.hpp"
#include "cli/commands.hpp"
#include "cli/tool_flags.hpp"

namespace hush::cli {

Command version_command() {
  struct Options {
    ToolOptions tool;
    bool client = true;
  };
  const auto options = std::make_shared<Options>();
  return {
      .name = "version",
      .summary = "Print this program's version",
      .footer =
          "It asks no cluster, and takes kubectl's flags only so that an alias can hold them.\n"
          "`patroni-hush status` shows the agents' versions.",
      .flags = with_tool_flags({{"--client", "", "Changes nothing", into(options->client)}}, options->tool),
      .run = [options] {
        print(options->tool.json ? as_data(boost::json::object{{"version", version()}}, options->tool)
                                 : "patroni-hush " + std::string(version()) + "\n");
        return 0;
      }};
}

}  // namespace hush::cli
