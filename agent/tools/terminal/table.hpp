#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/terminal/style.hpp"

namespace hush::terminal {

enum class Align : std::uint8_t { left, right };

struct Column {
  std::string title;
  Align align = Align::left;
};

struct Cell {
  std::string text;
  Tone tone = Tone::plain;
};

using Row = std::vector<Cell>;

// Aligned columns, as kubectl prints them. Each row has one cell per column.
std::string table(const std::vector<Column>& columns, const std::vector<Row>& rows, const Style& style);

}  // namespace hush::terminal
