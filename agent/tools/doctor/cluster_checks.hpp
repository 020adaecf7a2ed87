#pragma once

#include "tools/doctor/facts.hpp"

// The findings of assess(), sorted into named checks. A check is left out if it would fail only because of a
// fault that another one reports.
namespace hush::doctor {

// Of Patroni, PostgreSQL and the Services.
std::vector<Check> check_databases(const Facts& facts);

// Of our containers and what they report, down to the pods' writes.
std::vector<Check> check_agents(const Facts& facts);

}  // namespace hush::doctor
