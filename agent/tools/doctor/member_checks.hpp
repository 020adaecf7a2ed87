#pragma once

#include <map>
#include <string>

#include "tools/doctor/check.hpp"
#include "tools/doctor/facts.hpp"

// Checks on single members, whether or not their clusters are quiet.
namespace hush::doctor {

// The reports that can be believed, by their pods' qualified names.
using Reports = std::map<std::string, status::Member>;

Reports believable_reports(const Facts& facts);

Issues ready_members(const Facts& facts, const Reports& reports);
Issues valid_settings(const Reports& reports);
Issues running_agents(const Facts& facts);
Issues running_spares(const Facts& facts, const Reports& reports);
Issues current_images(const Facts& facts, const Reports& reports);
Issues harmless_policies(const Facts& facts);

// "the pod's annotation patroni-hush/mode"
std::string mode_source_in_words(const status::Member& member);

}  // namespace hush::doctor
