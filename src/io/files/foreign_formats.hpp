#pragma once

#include <string>
#include <string_view>

namespace npuref::io {

/// Rejects a file of a format that npuref does not read, such as safetensors or `torch.save`'s,
/// with its name and how to convert it.
///
/// Raw elements can hold any bytes and have any name. So if the file `has_expected_size`, that of a
/// shape known from elsewhere, both its signature and its extension must match; otherwise either.
void reject_foreign_format(std::string_view content, const std::string& path,
                           bool has_expected_size);

}  // namespace npuref::io
