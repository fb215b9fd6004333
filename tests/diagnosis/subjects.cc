#include "tests/diagnosis/subjects.h"

#include "schema/formats/strop/writer.h"
#include "schema/graph/copier.h"
#include "schema/os/file.h"
#include "tests/support/scratch_folder.h"

namespace strop {

Subject SubjectFor(TestGraph& graph, const Settings& settings, const Pass* extra_pass) {
  ModelDefinition definition;
  definition.signatures.push_back({"main", Must(CopyGraph(graph.graph()))});
  const ScratchFolder folder;
  const std::string path = folder / "model.strop";
  EXPECT_TRUE(Succeeds(WriteStrop(definition, path)));

  Subject subject{.settings = settings};
  subject.record.options.optimizer.extra_pass = extra_pass;
  LoadedModel loaded = Must(LoadBytes(Must(MapFile(path)), subject.LoadOptionsFor(settings)));
  subject.record = loaded.record;
  subject.model = std::make_shared<CompiledModel>(std::move(loaded.definition), settings.lowering,
                                                  settings.precision);
  for (const Tensor& sample : graph.samples()) subject.inputs.push_back(TensorRef::To(sample));
  return subject;
}

}  // namespace strop
