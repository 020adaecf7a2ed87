#include "tools/terminal/table.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hush::terminal {

std::string table(const std::vector<Column>& columns, const std::vector<Row>& rows, const Style& style) {
  Row titles;
  std::vector<std::size_t> widths;
  for (const Column& column : columns) {
    titles.push_back({.text = column.title, .tone = Tone::bold});
    widths.push_back(width(column.title));
  }
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      widths[i] = std::max(widths[i], width(printable(row.at(i).text)));
    }
  }

  std::string out;
  const auto print = [&](const Row& row) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::string text = style.paint(row[i].text, row[i].tone);
      const std::string padding(widths[i] - width(printable(row[i].text)), ' ');
      out += columns[i].align == Align::right ? padding + text : text + padding;
      out += "   ";
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  };
  print(titles);
  std::ranges::for_each(rows, print);
  return out;
}

}  // namespace hush::terminal
