#include "settings/annotations.hpp"

#include <gtest/gtest.h>

#include "settings/settings.hpp"

namespace hush::settings {
namespace {

TEST(Annotations, AreReadAsTheKubeletWritesThem) {
  const model::Labels annotations = parse_annotations(R"(other="a"
patroni-hush/host-conf="multi on\n"
patroni-hush/odd="\x01"
patroni-hush/settings="{\"mode\":\"observe\",\"postgres-dsn\":\"user=a\"}")");
  EXPECT_EQ(annotations.size(), 2U);
  EXPECT_EQ(annotations.at("host-conf"), "multi on\n");
  EXPECT_EQ(resolve({}, {}, annotations).settings.postgres_dsn, "user=a");
}

}  // namespace
}  // namespace hush::settings
