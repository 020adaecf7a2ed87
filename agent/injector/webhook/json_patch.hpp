#pragma once

#include <boost/json/value.hpp>

namespace hush::webhook {

// The RFC 6902 operations that turn `before` into `after`. They touch only what differs, which keeps the
// values of untouched variables out of the audit log.
boost::json::array json_patch(const boost::json::value& before, const boost::json::value& after);

}  // namespace hush::webhook
