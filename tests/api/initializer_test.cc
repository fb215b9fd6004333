#include <array>
#include <string>

#include "gmock/gmock.h"

#include "tests/api/models.h"
#include "tests/formats/onnx/protos.h"

namespace strop {
namespace {

// y = x - w, where the file lists the initializer w as its first input.
std::string ModelWithListedInitializer() {
  namespace p = onnx_protos;
  const p::Proto w = p::TensorHead("w", DataType::kF32, {1}) + p::RawData(p::RawBytes<float>({10}));
  return p::ModelOf(p::NodeOf("Sub", {"x", "w"}, {"y"}) + p::Initializer(w) + p::Input("w", {1}) +
                    p::Input("x", {1}) + p::Output("y"));
}

TEST(ApiInitializers, OneThatIsListedAsAnInputCannotBeFed) {
  const std::string file = ModelWithListedInitializer();
  const Model model(file.data(), file.size(), STROP_MEMORY_COPY);
  EXPECT_EQ(model.signature().input(0).name(), "x");
  Session session(model);
  const std::array<float, 1> w = {5};
  EXPECT_EQ(strop_session_bind_input(session.get(), 1, w.data(), sizeof w), STROP_ERROR_INVALID);
  EXPECT_THAT(strop_last_error(), testing::HasSubstr("there is no input 1: the model has 1"));
  session.InputBuffer<float>(0)[0] = 3;
  session.Run();
  EXPECT_THAT(Copied(session.output<float>(0)), testing::ElementsAre(-7));
}

}  // namespace
}  // namespace strop
