#pragma once

#include "model/absorb.hpp"
#include "model/pod.hpp"
#include "model/status.hpp"
#include "settings/settings.hpp"
#include "sidecar/machines/reason.hpp"

// The types from other folders that every machine speaks of.
namespace hush::machines {

using model::Labels;
using model::PassReason;
using model::Pod;
using model::PodWrite;
using model::ResourceVersion;
using settings::Mode;

}  // namespace hush::machines
