#pragma once

#include <string>
#include <string_view>

// The names that the product leaves in a cluster. The chart and users' scripts rely on them.
namespace hush {

inline constexpr std::string_view kSidecar = "patroni-hush";
inline constexpr std::string_view kSpare = "patroni-hush-spare";
// The ordinary init container that follows the two sidecars.
inline constexpr std::string_view kWait = "patroni-hush-wait";
// Ends the name of a pod's Lease or ConfigMap.
inline constexpr std::string_view kReportSuffix = "-hush";
inline constexpr std::string_view kKeyPrefix = "patroni-hush/";
inline constexpr std::string_view kInjectKey = "patroni-hush/inject";
inline constexpr std::string_view kAgentLabel = "patroni-hush/agent";
// Its value is kSidecar on the Leases, ConfigMaps and RoleBindings that the product makes.
inline constexpr std::string_view kManagedByLabel = "app.kubernetes.io/managed-by";
// The preset that was used.
inline constexpr std::string_view kInjectedAnnotation = "patroni-hush/injected";
// The chart's and the preset's agent settings: a JSON object of strings, by the names of their flags.
inline constexpr std::string_view kSettingsAnnotation = "patroni-hush/settings";
// A hash of what the injector added to the pod's spec, apart from the image. Pods with equal stamps can be
// upgraded in place.
inline constexpr std::string_view kStampAnnotation = "patroni-hush/stamp";
// Hashes of the fields that the injector wrote, by which it recognises those that others have changed.
inline constexpr std::string_view kWrittenAnnotation = "patroni-hush/written";
// The sidecars' image as it was configured, before a registry mirror may have renamed it.
inline constexpr std::string_view kRequestedImageAnnotation = "patroni-hush/requested-image";
// "<reason>: <sentence>"
inline constexpr std::string_view kSkippedAnnotation = "patroni-hush/skipped";
inline constexpr std::string_view kUpstreamAnnotation = "patroni-hush/upstream";
inline constexpr std::string_view kHostConfAnnotation = "patroni-hush/host-conf";

// The name under which Patroni finds first the gate, then the API server. Both certificates carry it.
inline constexpr std::string_view kGateName = "kubernetes";

inline constexpr std::string_view kTrustVolume = "patroni-hush-trust";
inline constexpr std::string_view kStateVolume = "patroni-hush-state";
inline constexpr std::string_view kTokenVolume = "patroni-hush-token";
inline constexpr std::string_view kHostConfVolume = "patroni-hush-host-conf";
inline constexpr std::string_view kRestCaVolume = "patroni-hush-rest-ca";

inline constexpr std::string_view kStandardAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount";
inline constexpr std::string_view kAccountDir = "/run/patroni-hush/serviceaccount";
inline constexpr std::string_view kTrustDir = "/run/patroni-hush/trust";
inline constexpr std::string_view kStateDir = "/run/patroni-hush/state";
inline constexpr std::string_view kRestCaDir = "/run/patroni-hush/rest";
inline constexpr std::string_view kSocketDir = "/run/patroni-hush/postgres";

inline std::string report_name(std::string_view pod) {
  return std::string(pod).append(kReportSuffix);
}

}  // namespace hush
