#pragma once

#include "model/absorb.hpp"
#include "model/pod.hpp"
#include "model/reason.hpp"
#include "model/status.hpp"
#include "settings/settings.hpp"

// The types from other folders that every machine speaks of.
namespace hush::machines {

using model::Labels;
using model::Obstacle;
using model::Pod;
using model::PodWrite;
using model::Reason;
using model::ResourceVersion;
using settings::Mode;

}  // namespace hush::machines
