#include "schema/formats/tflite/newer_fields.h"

#include <array>
#include <utility>

namespace strop::tflite {
namespace {

using flatbuffers::voffset_t;

// A FlatBuffers vtable begins with two sizes, before the offsets of the fields.
constexpr voffset_t kFirstField = 2 * sizeof(voffset_t);
constexpr voffset_t kNoField = kFirstField - sizeof(voffset_t);

// The tables that are not here have no fields, or belong to operators that are not supported.
constexpr auto kLastFields = std::to_array<std::pair<wire::Options, voffset_t>>({
    {wire::Options::AddOptions, wire::AddOptions::VT_SHIFTS},
    {wire::Options::ArgMaxOptions, wire::ArgMaxOptions::VT_OUTPUT_TYPE},
    {wire::Options::ArgMinOptions, wire::ArgMinOptions::VT_OUTPUT_TYPE},
    {wire::Options::BatchMatMulOptions, wire::BatchMatMulOptions::VT_ASYMMETRIC},
    {wire::Options::BilinearOptions, wire::BilinearOptions::VT_HALF_PIXEL_CENTERS},
    {wire::Options::BucketizeOptions, wire::BucketizeOptions::VT_BOUNDARIES},
    {wire::Options::CallOnceOptions, wire::CallOnceOptions::VT_SUBGRAPH},
    {wire::Options::CastOptions, wire::CastOptions::VT_OUTPUT_TYPE},
    {wire::Options::ConcatOptions, wire::ConcatOptions::VT_ACTIVATION},
    {wire::Options::Conv3dOptions, wire::Conv3dOptions::VT_DILATION_H},
    {wire::Options::ConvOptions, wire::ConvOptions::VT_BIAS_TYPE},
    {wire::Options::CumSumOptions, wire::CumSumOptions::VT_REVERSE},
    {wire::Options::DepthToSpaceOptions, wire::DepthToSpaceOptions::VT_BLOCK},
    {wire::Options::DepthwiseOptions, wire::DepthwiseOptions::VT_DILATION_H},
    {wire::Options::DivOptions, wire::DivOptions::VT_ACTIVATION},
    {wire::Options::FakeQuantOptions, wire::FakeQuantOptions::VT_NARROW_RANGE},
    {wire::Options::FullyConnectedOptions, wire::FullyConnectedOptions::VT_QUANT_SPEC},
    {wire::Options::GatherOptions, wire::GatherOptions::VT_BATCH_AXES},
    {wire::Options::GeluOptions, wire::GeluOptions::VT_APPROXIMATE},
    {wire::Options::IfOptions, wire::IfOptions::VT_ELSE_SUBGRAPH},
    {wire::Options::L2NormOptions, wire::L2NormOptions::VT_ACTIVATION},
    {wire::Options::LeakyReluOptions, wire::LeakyReluOptions::VT_ALPHA},
    {wire::Options::LrnOptions, wire::LrnOptions::VT_BETA},
    {wire::Options::LstmOptions, wire::LstmOptions::VT_ASYMMETRIC},
    {wire::Options::MirrorPadOptions, wire::MirrorPadOptions::VT_MODE},
    {wire::Options::MulOptions, wire::MulOptions::VT_ACTIVATION},
    {wire::Options::NearestOptions, wire::NearestOptions::VT_HALF_PIXEL_CENTERS},
    {wire::Options::OneHotOptions, wire::OneHotOptions::VT_AXIS},
    {wire::Options::PackOptions, wire::PackOptions::VT_AXIS},
    {wire::Options::PoolOptions, wire::PoolOptions::VT_ACTIVATION},
    {wire::Options::ReduceOptions, wire::ReduceOptions::VT_KEEP_AXES},
    {wire::Options::ReshapeOptions, wire::ReshapeOptions::VT_SHAPE},
    {wire::Options::ReverseSequenceOptions, wire::ReverseSequenceOptions::VT_BATCH_AXIS},
    {wire::Options::RnnOptions, wire::RnnOptions::VT_ASYMMETRIC},
    {wire::Options::SequenceLstmOptions, wire::SequenceLstmOptions::VT_DIAGONAL_RECURRENCE},
    {wire::Options::SequenceRnnOptions, wire::SequenceRnnOptions::VT_ASYMMETRIC},
    {wire::Options::ShapeOptions, wire::ShapeOptions::VT_OUTPUT_TYPE},
    {wire::Options::SoftmaxOptions, wire::SoftmaxOptions::VT_BETA},
    {wire::Options::SpaceToDepthOptions, wire::SpaceToDepthOptions::VT_BLOCK},
    {wire::Options::SparseToDenseOptions, wire::SparseToDenseOptions::VT_VALIDATE_INDICES},
    {wire::Options::SplitOptions, wire::SplitOptions::VT_COUNT},
    {wire::Options::SplitVOptions, wire::SplitVOptions::VT_COUNT},
    {wire::Options::SqueezeOptions, wire::SqueezeOptions::VT_AXES},
    {wire::Options::StridedSliceOptions, wire::StridedSliceOptions::VT_ENDS_ARE_OFFSETS},
    {wire::Options::SubOptions, wire::SubOptions::VT_SHIFTS},
    {wire::Options::SvdfOptions, wire::SvdfOptions::VT_ASYMMETRIC},
    {wire::Options::TransposeConvOptions, wire::TransposeConvOptions::VT_BIAS_TYPE},
    {wire::Options::TwoWayLstmOptions, wire::TwoWayLstmOptions::VT_ASYMMETRIC},
    {wire::Options::TwoWayRnnOptions, wire::TwoWayRnnOptions::VT_ASYMMETRIC},
    {wire::Options::UniqueOptions, wire::UniqueOptions::VT_OUTPUT_TYPE},
    {wire::Options::UnpackOptions, wire::UnpackOptions::VT_AXIS},
    {wire::Options::VarHandleOptions, wire::VarHandleOptions::VT_NAME},
    {wire::Options::WhileOptions, wire::WhileOptions::VT_BODY_SUBGRAPH},
});

absl::Status RefuseFieldsAfter(const flatbuffers::Table& table, voffset_t last,
                               absl::string_view what) {
  const size_t end = flatbuffers::ReadScalar<voffset_t>(table.GetVTable());
  for (size_t field = last + sizeof(voffset_t); field < end; field += sizeof(voffset_t)) {
    if (!table.CheckField(static_cast<voffset_t>(field))) continue;
    return Unsupported("field ", (field - kFirstField) / sizeof(voffset_t), " of its ", what,
                       " is newer than this release of Strop, and may change the result");
  }
  return absl::OkStatus();
}

absl::Status RefuseOptionsAfter(const ModelFile& file, const void* options, voffset_t last) {
  if (options == nullptr) return absl::OkStatus();
  // The file's verifier has skipped the tables that the schema lacks.
  const auto& table = *static_cast<const flatbuffers::Table*>(options);
  flatbuffers::Verifier verifier = VerifierOf(file.bytes());
  if (!table.VerifyTableStart(verifier)) return Invalid("its options are damaged");
  return RefuseFieldsAfter(table, last, "options");
}

}  // namespace

absl::Status RefuseNewerFields(const ModelFile& file, const wire::Operator& op) {
  if (op.options_type() != wire::Options::NONE) {
    voffset_t last = kNoField;
    for (const auto& [table, field] : kLastFields) {
      if (table == op.options_type()) last = field;
    }
    STROP_RETURN_IF_ERROR(RefuseOptionsAfter(file, op.options(), last));
  }
  if (op.later_options_type() == wire::LaterOptions::NONE) return absl::OkStatus();
  const bool is_composite = op.later_options_type() == wire::LaterOptions::CompositeOptions;
  return RefuseOptionsAfter(
      file, op.later_options(),
      is_composite ? voffset_t{wire::CompositeOptions::VT_VERSION} : kNoField);
}

absl::Status RefuseNewerFields(const wire::Quantization& quantization) {
  // Generated tables hide their base class.
  return RefuseFieldsAfter(reinterpret_cast<const flatbuffers::Table&>(quantization),
                           wire::Quantization::VT_AXIS, "quantization");
}

absl::Status RefuseNewerFields(const wire::Blockwise& scheme) {
  return RefuseFieldsAfter(reinterpret_cast<const flatbuffers::Table&>(scheme),
                           wire::Blockwise::VT_BLOCK_SHAPE, "blockwise quantization");
}

}  // namespace strop::tflite
