#include "sidecar/worker/absorbed_file.hpp"

#include <linux/magic.h>
#include <openssl/sha.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/files.hpp"
#include "model/status.hpp"

namespace hush::worker {

AbsorbedFile::AbsorbedFile(const std::filesystem::path& state_dir) {
  struct statfs system{};
  if (::statfs(state_dir.c_str(), &system) != 0 || system.f_type != TMPFS_MAGIC) return;
  path_ = state_dir / "absorbed";
  const auto text = os::read_file(path_, SHA256_DIGEST_LENGTH + machines::kLargestStatus).value_or("");
  if (text.size() > SHA256_DIGEST_LENGTH && model::parse_status(text.substr(SHA256_DIGEST_LENGTH)))
    held_ = {text.substr(SHA256_DIGEST_LENGTH), text.substr(0, SHA256_DIGEST_LENGTH)};
}

Result<> AbsorbedFile::keep(std::optional<machines::Claim> unwritten) {
  if (path_.empty() || unwritten == held_) return {};
  held_ = std::move(unwritten);
  auto kept = held_ ? os::replace_file(path_, held_->annotation_hash + *held_->status, 0600) : Result<>();
  if (!held_ || !kept) ::unlink(path_.c_str());
  return kept;
}

}  // namespace hush::worker
