#include "sidecar/sandbox/access.hpp"

#include <cstdlib>

#include "settings/annotations.hpp"

namespace hush::sandbox {
namespace {

namespace fs = std::filesystem;

// A rule holds for an inode, so a file that is replaced, or has yet to be made, needs one on a folder above
// it. In a volume, the kubelet replaces the whole folder `..TIME` that the visible names lead to.
fs::path lasting_folder(const fs::path& file) {
  std::error_code unknown;
  fs::path folder;
  for (const fs::path& name : fs::weakly_canonical(fs::absolute(file, unknown), unknown)) {
    if (name.native().starts_with("..") || !fs::is_directory(folder / name, unknown)) break;
    folder /= name;
  }
  return folder == "/" ? file : folder;
}

}  // namespace

Access for_spare(const fs::path& state_dir) {
  // The libraries are for a build that loads its name services as plugins.
  Access access{.readable = {"/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/nsswitch.conf",
                             "/etc/gai.conf", "/etc/services", "/etc/ld.so.cache", "/usr/lib", "/usr/lib64",
                             "/etc/localtime", "/proc/self"},
                .writable = {state_dir}};
  // In a pod that was not injected, that folder holds the token.
  if (std::error_code unknown; fs::exists(settings::kAnnotationsFile, unknown))
    access.readable.push_back(lasting_folder(settings::kAnnotationsFile));
  return access;
}

Access for_worker(const fs::path& state_dir, std::vector<fs::path> files) {
  Access access = for_spare(state_dir);
  auto& readable = access.readable;
  // The system's CAs, and where libpq looks by default. A home folder may also hold the database.
  readable.insert(readable.end(),
                  {"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/openssl.cnf",
                   "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/usr/share/ca-certificates", "/etc/passwd",
                   "/etc/postgresql-common/pg_service.conf"});
  if (const char* home = std::getenv("HOME")) {
    for (const char* name : {".pgpass", ".pg_service.conf", ".postgresql"})
      readable.push_back(fs::path(home) / name);
  }
  for (const char* variable : {"SSL_CERT_FILE", "SSL_CERT_DIR", "PGSERVICEFILE", "PGSYSCONFDIR"}) {
    if (const char* file = std::getenv(variable)) files.emplace_back(file);
  }
  for (const fs::path& file : files) {
    if (!file.empty()) readable.push_back(lasting_folder(file));
  }
  return access;
}

Access for_supervisor(Access worker, const fs::path& trust_dir) {
  worker.readable.emplace_back("/proc");  // for each worker's own folder there
  worker.writable.push_back(trust_dir);
  return worker;
}

}  // namespace hush::sandbox
