// The ways in which a file stores a tensor.
#include <filesystem>
#include <fstream>

#include "tests/formats/onnx/protos.h"
#include "tests/support/testing.h"

namespace strop::onnx_protos {
namespace {

namespace fs = std::filesystem;
using enum DataType;

// The value "w" of a graph with these fields.
absl::StatusOr<Tensor> ValueOf(const Proto& fields, const ReadOptions& options = {}) {
  STROP_ASSIGN_OR_RETURN(const ModelDefinition model, Read(ModelOf(fields + Output("w")), options));
  return model.signatures[0].outputs()[0].value->constant.Load();
}

absl::StatusOr<Tensor> Stored(DataType type, const std::vector<int64_t>& dims, const Proto& data) {
  return ValueOf(Initializer(TensorHead("w", type, dims) + data));
}

TEST(OnnxTensors, ReadsTypedFields) {
  EXPECT_EQ(Must(Stored(kF32, {3}, FloatField(4, 1) + BytesField(4, RawBytes<float>({2, 3})))),
            Floats({3}, {1, 2, 3}));
  EXPECT_EQ(Must(Stored(kF64, {}, BytesField(10, RawBytes<double>({0.1})))),
            TensorOf(kF64, {}, {0.1}));
  EXPECT_EQ(Must(Stored(kI64, {2}, IntField(7, -5) + PackedInts(7, {INT64_MIN}))),
            Int64s({2}, {-5, INT64_MIN}));
  EXPECT_EQ(Must(Stored(kU64, {1}, PackedInts(11, {-1}))), Tensor::Of<uint64_t>({1}, {UINT64_MAX}));
  EXPECT_EQ(Must(Stored(kU32, {1}, PackedInts(11, {4000000000}))), TensorOf(kU32, {1}, {4e9}));
  for (const DataType type : {kI8, kI16, kI32}) {
    EXPECT_EQ(Must(Stored(type, {2}, PackedInts(5, {-128, 7}))), TensorOf(type, {2}, {-128, 7}));
  }
  EXPECT_EQ(Must(Stored(kF16, {1}, PackedInts(5, {0x3c00}))), TensorOf(kF16, {1}, {1}));
  EXPECT_EQ(Must(Stored(kBF16, {1}, PackedInts(5, {0x3f80}))), TensorOf(kBF16, {1}, {1}));
  EXPECT_EQ(Must(Stored(kF32, {0, 2}, "")), Floats({0, 2}, {}));
}

TEST(OnnxTensors, AnyByteButZeroIsTrue) {
  EXPECT_EQ(Must(Stored(kBool, {3}, RawData({0, 1, 7}))), TensorOf(kBool, {3}, {0, 1, 1}));
}

TEST(OnnxTensors, RawDataIsUsedInPlaceWhereItIsAligned) {
  const Proto weights = Initializer(TensorHead("w", kF32, {2}) + RawData(RawBytes<float>({1, 2})));
  int in_place = 0;
  for (size_t shift = 0; shift < sizeof(float); ++shift) {
    const Proto model = BytesField(6, std::string(shift, ' ')) + ModelOf(weights + Output("w"));
    const Bytes file = Bytes::CopyOf(model.data(), model.size());
    const Tensor tensor = Must(ReadOnnx(file)).signatures[0].outputs()[0].value->constant.Load();
    EXPECT_EQ(tensor, Floats({2}, {1, 2}));
    in_place += tensor.data() == file.data() + model.find(RawBytes<float>({1, 2})) ? 1 : 0;
  }
  EXPECT_EQ(in_place, 1);
}

TEST(OnnxTensors, RefusesDataThatDoesNotFitTheShape) {
  EXPECT_TRUE(FailsWith(Stored(kF32, {2}, RawData("1234")),
                        "initializer 'w': a float32 tensor of shape 2 needs 8 bytes"));
  EXPECT_TRUE(FailsWith(Stored(kI64, {1 << 30}, PackedInts(7, {1})), "the file has 8"));
  EXPECT_TRUE(FailsWith(Stored(kF32, {1}, BytesField(4, "12345")), "ends within a number"));
  EXPECT_TRUE(FailsWith(Stored(kF32, {-1}, ""), "negative size"));
  EXPECT_TRUE(FailsWith(Stored(kF32, {INT64_MAX, 4}, ""), "past the limit"));
  EXPECT_TRUE(FailsWith(Stored(static_cast<DataType>(23), {2}, RawData("1")), "float4e2m1"));
}

// Has the values 5 and 7.
absl::StatusOr<Tensor> Sparse(const std::vector<int64_t>& dims,
                              const std::vector<int64_t>& index_dims,
                              const std::vector<int64_t>& indices) {
  const Proto values = TensorHead("w", kF32, {2}) + RawData(RawBytes<float>({5, 7}));
  const Proto places = TensorHead("", kI64, index_dims) + PackedInts(7, indices);
  return ValueOf(
      BytesField(15, BytesField(1, values) + BytesField(2, places) + PackedInts(3, dims)));
}

TEST(OnnxTensors, ReadsSparseTensors) {
  const Tensor dense = Floats({2, 3}, {0, 5, 0, 0, 0, 7});
  EXPECT_EQ(Must(Sparse({2, 3}, {2}, {1, 5})), dense);
  EXPECT_EQ(Must(Sparse({2, 3}, {2, 2}, {0, 1, 1, 2})), dense);
}

TEST(OnnxTensors, RefusesBadSparseTensors) {
  EXPECT_TRUE(FailsWith(Sparse({2, 3}, {2}, {1, 6}), "index 6 is outside"));
  EXPECT_TRUE(FailsWith(Sparse({2, 3}, {2}, {-1, 0}), "index -1 is outside"));
  EXPECT_TRUE(FailsWith(Sparse({2, 3}, {2, 2}, {0, 3, 1, 2}), "index 3 is outside"));
  EXPECT_TRUE(FailsWith(Sparse({2, 3}, {1}, {0}), "do not suit 2 sparse values"));
  EXPECT_TRUE(FailsWith(Sparse({1 << 20, 1 << 15}, {2}, {0, 1}), "past the limit"));
}

class OnnxExternalData : public testing::Test {
 protected:
  OnnxExternalData() {
    std::string pattern = testing::TempDir() + "strop-onnx-XXXXXX";
    root_ = mkdtemp(pattern.data());
    fs::create_directory(root_ / "model");
  }
  ~OnnxExternalData() override { fs::remove_all(root_); }

  // Paths start at the root.
  void WriteWeights(const fs::path& path) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path, std::ios::binary) << RawBytes<float>({1, 2, 3, 4});
  }
  void Link(const fs::path& path, const fs::path& target) const {
    fs::create_directories((root_ / path).parent_path());
    fs::create_symlink(target, root_ / path);
  }
  ReadOptions In(const fs::path& folder) const { return {.folder = (root_ / folder).string()}; }

  static Proto TwoFloatsAt(const std::string& location, const std::string& offset = "0",
                           const std::string& name = "w") {
    return Initializer(TensorHead(name, kF32, {2}) +
                       ExternalData({{"location", location}, {"offset", offset}}));
  }
  absl::StatusOr<Tensor> Load(const std::string& location, const std::string& offset = "0") const {
    return ValueOf(TwoFloatsAt(location, offset), In("model"));
  }

  fs::path root_;
};

TEST_F(OnnxExternalData, LoadsFromTheFolderAndBelow) {
  WriteWeights("model/sub/weights..bin");
  Link("model/alias", "sub/weights..bin");
  Link("linked", "model");
  EXPECT_EQ(Must(Load("sub/weights..bin", "8")), Floats({2}, {3, 4}));
  EXPECT_EQ(Must(Load("./alias")), Floats({2}, {1, 2}));
  EXPECT_EQ(Must(ValueOf(TwoFloatsAt("alias"), In("linked/"))), Floats({2}, {1, 2}));
}

TEST_F(OnnxExternalData, MapsEachFileOnce) {
  WriteWeights("model/data");
  const Proto graph =
      TwoFloatsAt("data", "0", "a") + TwoFloatsAt("./data", "8", "b") + Output("a") + Output("b");
  const ModelDefinition model = Must(Read(ModelOf(graph), In("model")));
  const auto start = [&](int output) {
    return model.signatures[0].outputs()[output].value->constant.Load().data<float>();
  };
  EXPECT_EQ(start(0) + 2, start(1));
}

TEST_F(OnnxExternalData, StaysInTheFolder) {
  WriteWeights("model-other/data");
  WriteWeights("blobs/data");
  Link("model/file", "../model-other/data");
  Link("model/folder", "../model-other");
  Link("model/blob", "../blobs/data");
  const std::string absolute = root_ / "model-other/data";
  for (const char* location :
       {"../model-other/data", absolute.c_str(), "file", "folder/data", "blob"}) {
    EXPECT_TRUE(FailsWith(Load(location), "is outside the model's folder")) << location;
  }
}

TEST_F(OnnxExternalData, LoadsFromAHuggingFaceCache) {
  WriteWeights("cache/blobs/1f2e");
  WriteWeights("other/blobs/1f2e");
  Link("cache/snapshots/main/data", "../../blobs/1f2e");
  Link("cache/snapshots/main/onnx/data", "../../../blobs/1f2e");
  Link("cache/snapshots/main/foreign", "../../../other/blobs/1f2e");
  for (const char* folder : {"cache/snapshots/main", "cache/snapshots/main/onnx"}) {
    EXPECT_EQ(Must(ValueOf(TwoFloatsAt("data"), In(folder))), Floats({2}, {1, 2}));
  }
  EXPECT_TRUE(FailsWith(ValueOf(TwoFloatsAt("foreign"), In("cache/snapshots/main")), "outside"));
}

TEST_F(OnnxExternalData, LoadsFromBlobsThatRepositoriesShare) {
  WriteWeights("hub/blobs/9c/9c41");
  Link("hub/model/blobs/1f2e", "../../blobs/9c/9c41");
  Link("hub/model/snapshots/main/data", "../../blobs/1f2e");
  EXPECT_EQ(Must(ValueOf(TwoFloatsAt("data"), In("hub/model/snapshots/main"))),
            Floats({2}, {1, 2}));
  Link("hub/plain/data", "../blobs/9c/9c41");
  Link("other/model/snapshots/main/data", "../../../../hub/blobs/9c/9c41");
  for (const char* folder : {"hub/plain", "other/model/snapshots/main"}) {
    EXPECT_TRUE(FailsWith(ValueOf(TwoFloatsAt("data"), In(folder)), "outside")) << folder;
  }
}

TEST_F(OnnxExternalData, NamesWhatIsWrong) {
  WriteWeights("model/sub/data");
  EXPECT_TRUE(FailsWith(Load("absent"), "absent': No such file"));
  EXPECT_TRUE(FailsWith(Load(""), "is not a file name"));
  EXPECT_TRUE(FailsWith(Load("sub"), "is not a regular file"));
  EXPECT_TRUE(FailsWith(Load("sub/data", "12"), "'sub/data' is truncated"));
  EXPECT_TRUE(FailsWith(Load("sub/data", "18446744073709551612"), "is truncated"));
  EXPECT_TRUE(FailsWith(Load("sub/data", "-4"), "the offset '-4' is not a count of bytes"));
  EXPECT_TRUE(FailsWith(ValueOf(TwoFloatsAt("sub/data")), "loaded from memory"));
}

}  // namespace
}  // namespace strop::onnx_protos
