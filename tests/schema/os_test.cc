#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "schema/os/file.h"
#include "schema/os/process.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

namespace fs = std::filesystem;

std::string ContentOf(const std::string& path) { return std::string(Must(MapFile(path)).view()); }

absl::Status ReplaceWith(const std::string& path, absl::string_view content) {
  return WriteFileAtomically(path, [&](ByteSink sink) { return sink(content); });
}

ptrdiff_t EntryCount(const ScratchFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST(MapFile, ReadsFilesAndPipes) {
  const ScratchFolder folder;
  EXPECT_EQ(ContentOf(folder.Write("my modèle", "content")), "content");
  EXPECT_EQ(ContentOf(folder.Write("empty", "")), "");

  const std::string content(100000, 'x');
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), S_IRWXU), 0);
  const std::jthread writer([&] { folder.Write("pipe", content); });
  EXPECT_EQ(ContentOf(folder / "pipe"), content);
}

TEST(MapFile, NamesThePathAndTheCause) {
  const ScratchFolder folder;
  EXPECT_TRUE(FailsWith(MapFile(folder / "absent"), "absent: cannot open: No such file"));
  EXPECT_TRUE(FailsWith(MapFile(folder.path()), "Is a directory"));
}

TEST(WriteFileAtomically, ShowsTheOldFileUntilTheNewOneIsWhole) {
  const ScratchFolder folder;
  const std::string path = folder.Write("file", "old");
  const Bytes mapped = Must(MapFile(path));
  EXPECT_TRUE(Succeeds(WriteFileAtomically(path, [&](ByteSink sink) {
    STROP_RETURN_IF_ERROR(sink("new "));
    EXPECT_EQ(ContentOf(path), "old");
    return sink("content");
  })));
  EXPECT_EQ(ContentOf(path), "new content");
  EXPECT_EQ(mapped.view(), "old");
  EXPECT_EQ(EntryCount(folder), 1);
}

TEST(WriteFileAtomically, LeavesNoTraceOfAFailure) {
  const ScratchFolder folder;
  const std::string path = folder.Write("file", "old");
  const auto give_up = [](ByteSink sink) {
    STROP_RETURN_IF_ERROR(sink("half"));
    return Invalid("gave up");
  };
  EXPECT_TRUE(FailsWith(WriteFileAtomically(path, give_up), "gave up"));
  EXPECT_TRUE(FailsWith(ReplaceWith(folder / "absent/file", ""), "absent/file: cannot write"));
  EXPECT_TRUE(FailsWith(ReplaceWith(folder.path(), ""), "not a regular file"));
  EXPECT_EQ(ContentOf(path), "old");
  EXPECT_EQ(EntryCount(folder), 1);
}

TEST(WriteFileAtomically, WritesThroughALink) {
  const ScratchFolder folder;
  fs::create_symlink(folder.Write("target", "old"), folder / "link");
  EXPECT_TRUE(Succeeds(ReplaceWith(folder / "link", "new")));
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(ContentOf(folder / "target"), "new");
}

TEST(CgroupCpuQuota, TakesTheTightestAncestorAndRoundsUp) {
  const ScratchFolder root;
  root.Write("cpu.max", "max 100000\n");
  root.Write("pod/cpu.max", "150000 100000\n");
  root.Write("pod/loose/cpu.max", "400000 100000\n");
  root.Write("pod/tight/cpu.max", "10000 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path(), "/"), 0);
  EXPECT_EQ(CgroupCpuQuota(root.path(), "/pod/loose"), 2);
  EXPECT_EQ(CgroupCpuQuota(root.path(), "/pod/tight"), 1);
  EXPECT_EQ(CgroupCpuQuota(root.path(), "/pod/absent"), 2);
}

TEST(CgroupMemoryLimit, TakesTheTightestAncestorInEitherVersion) {
  const ScratchFolder root;
  root.Write("memory.max", "max\n");
  root.Write("new/memory.max", "4096\n");
  root.Write("new/loose/memory.max", "8192\n");
  root.Write("old/memory.limit_in_bytes", "2048\n");
  EXPECT_EQ(CgroupMemoryLimit(root.path(), "/"), 0);
  EXPECT_EQ(CgroupMemoryLimit(root.path(), "/new/loose"), 4096);
  EXPECT_EQ(CgroupMemoryLimit(root.path(), "/old"), 2048);
}

TEST(CgroupCpuQuota, ReadsVersion1) {
  const ScratchFolder root;
  root.Write("cpu.cfs_quota_us", "-1\n");
  root.Write("cpu.cfs_period_us", "100000\n");
  root.Write("job/cpu.cfs_quota_us", "300000\n");
  root.Write("job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path(), "/"), 0);
  EXPECT_EQ(CgroupCpuQuota(root.path(), "/job"), 3);
}

TEST(Printable, EscapesOnlyWhatATerminalWouldObey) {
  EXPECT_EQ(Printable("it's \"é\""), "it's \"é\"");
  EXPECT_EQ(Quoted("a\nb\x1b[2J"), "'a\\nb\\033[2J'");
}

}  // namespace
}  // namespace strop
