#include "schema/os/path.h"

#include <filesystem>

#include "gmock/gmock.h"

#include "schema/os/folder.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using testing::ElementsAre;

TEST(Paths, AreSplitAndJoined) {
  EXPECT_EQ(FolderOf("a/b/model.onnx"), "a/b");
  EXPECT_EQ(FolderOf("/model.onnx"), "/");
  EXPECT_EQ(FolderOf("model.onnx"), ".");
  EXPECT_EQ(FileNameOf("/a/b\\c"), "b\\c");
  EXPECT_THAT(PartsOf("/a//b/"), ElementsAre("a", "b"));
  EXPECT_EQ(JoinPath("a", "b"), "a/b");
  EXPECT_EQ(JoinPath("a/", "b"), "a/b");
  EXPECT_EQ(JoinPath("/", "b"), "/b");
  EXPECT_EQ(JoinPath("", "b"), "b");
}

TEST(Paths, AreComparedThroughLinks) {
  const ScratchFolder folder;
  const std::string file = folder.Write("real/file", "12345");
  std::filesystem::create_symlink("real", folder / "link");
  EXPECT_EQ(InfoOf(folder / "link/file").size, 5);
  EXPECT_EQ(InfoOf(folder / "link").kind, PathInfo::kFolder);
  EXPECT_TRUE(IsSameFile(file, folder / "link/file"));
  EXPECT_FALSE(IsSameFile(folder / "real/new", folder / "link/new"));
  EXPECT_TRUE(IsSamePlace(folder / "real/new", folder / "link/new"));
  EXPECT_FALSE(IsSamePlace(file, folder / "link/new"));
}

TEST(ListFiles, GoesFolderByFolderAndFollowsNoLink) {
  const ScratchFolder folder;
  for (const char* name : {"b", "a.npy", "a/z", "a/.hidden/y"}) folder.Write(name, "");
  std::filesystem::create_symlink(".", folder / "loop");
  EXPECT_THAT(Must(ListFiles(folder.path(), DotFiles::kSkip)),
              ElementsAre("a/z", "a.npy", "b", "loop"));
  EXPECT_THAT(Must(ListFiles(folder / "a", DotFiles::kList)), ElementsAre(".hidden/y", "z"));
  EXPECT_TRUE(FailsWith(ListFiles(folder / "absent", DotFiles::kList),
                        "absent: cannot read the folder: No such file"));
}

}  // namespace
}  // namespace strop
