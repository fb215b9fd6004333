#include "runtime/recording/recorder.h"

#include <algorithm>

#include "kernels/replay/program.h"

namespace strop::replay {
namespace {

// Loading for another CPU finds whatever the library there would refuse.
absl::Status CheckLoads(const StoredReplay& replay, const Header& header,
                        absl::Span<const Port> ports, absl::Span<const int32_t> steps,
                        const Target& target) {
  std::vector<Tensor> held;
  std::vector<Space> spaces = {{.size = header.arena_bytes}};
  for (const Port& input : ports.first(header.input_count)) {
    spaces.push_back({.size = input.byte_size()});
  }
  for (const PackedWeights& data : replay.data) {
    const Bytes& bytes = data.source ? held.emplace_back(data.source.Load()).bytes() : data.bytes;
    spaces.push_back({bytes.data(), static_cast<int64_t>(bytes.size())});
  }
  Carver measure;
  const absl::Status loads =
      LoadSteps({spaces, header.step_count, steps}, target, measure).status();
  return loads.ok() ? loads : Unsupported("a replay cannot hold it: ", loads.message());
}

}  // namespace

Recorder::Recorder(int64_t input_count, uint64_t arena_bytes)
    : first_data_space_(1 + input_count),
      planned_bytes_(arena_bytes),
      temporaries_end_(arena_bytes),
      arena_bytes_(arena_bytes),
      data_(1),
      // So that the block is never empty.
      lists_(1, '\0') {}

void Recorder::StartNode(const std::string& name, bool flushes_subnormals) {
  constexpr size_t kLongestName = 256;
  const std::string shown = name.substr(0, kLongestName);
  name_ = Append(shown.c_str(), shown.size() + 1, 1);
  flushes_subnormals_ = flushes_subnormals;
  temporaries_end_ = planned_bytes_;
}

Ref Recorder::Temporary(uint64_t bytes) {
  const uint64_t start = AlignUp(temporaries_end_);
  temporaries_end_ = start + bytes;
  arena_bytes_ = std::max(arena_bytes_, temporaries_end_);
  return {Ref::kArena, static_cast<int64_t>(start)};
}

Ref Recorder::Append(const void* data, size_t size, size_t alignment) {
  lists_.resize(AlignUp(lists_.size(), alignment));
  const Ref place = {first_data_space_, std::ssize(lists_)};
  lists_.append(static_cast<const char*>(data), size);
  return place;
}

Ref Recorder::AddData(PackedWeights data) {
  const auto known = std::ranges::find_if(data_, [&](const PackedWeights& each) {
    return data.source ? each.source.identity() == data.source.identity()
                       : each.bytes.data() == data.bytes.data();
  });
  const int64_t index = known - data_.begin();
  if (known == data_.end()) data_.push_back(std::move(data));
  return {first_data_space_ + index};
}

Ref Recorder::Packed(const Bytes& bytes) {
  return bytes.size() == 0 ? Ref{first_data_space_} : AddData({.bytes = bytes});
}

Ref Recorder::Original(const Constant& constant) {
  // A space of its own would take as much.
  constexpr size_t kLongestCopy = 256;
  if (constant.count() * SizeOf(constant.type()) > kLongestCopy) {
    return AddData({.source = constant});
  }
  const Tensor tensor = constant.Load();
  return tensor.count() == 0 ? Ref{first_data_space_}
                             : Append(tensor.data(), tensor.bytes().size(), kAlignment);
}

absl::StatusOr<StoredReplay> Recorder::Finish(Header header, absl::Span<const Port> ports,
                                              const Target& target) && {
  header.arena_bytes = static_cast<int64_t>(arena_bytes_);
  header.step_count = step_count_;
  Writer all;
  header.Describe(all);
  for (Port port : ports) port.Describe(all);
  if (!all.ok() || !steps_.ok()) return Unsupported("its tensors take 2 GiB or more");
  all.words.insert(all.words.end(), steps_.words.begin(), steps_.words.end());
  data_.front().bytes = Bytes::CopyOf(lists_.data(), lists_.size());
  StoredReplay replay{std::move(all.words), std::move(data_)};
  STROP_RETURN_IF_ERROR(CheckLoads(replay, header, ports, steps_.words, target));
  return replay;
}

}  // namespace strop::replay
