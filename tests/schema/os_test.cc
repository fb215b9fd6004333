#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "schema/os/file.h"
#include "schema/os/linux/settings.h"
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

TEST(ReadWholeFile, GivesTheSameBytesOnAnyNumberOfThreads) {
  const ScratchFolder folder;
  std::string content((5 << 20) + 12345, 0);
  for (size_t i = 0; i < content.size(); ++i) content[i] = static_cast<char>(i % 251);
  const std::string path = folder.Write("model", content);
  for (const int threads : {0, 1, 3, 100}) {
    EXPECT_TRUE(Must(ReadWholeFile(path, nullptr, threads)).view() == content) << threads;
  }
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
  EXPECT_EQ(CgroupCpuQuota(root.path(), "0::/"), 0);
  EXPECT_EQ(CgroupCpuQuota(root.path(), "0::/pod/loose"), 2);
  EXPECT_EQ(CgroupCpuQuota(root.path(), "0::/pod/tight"), 1);
  EXPECT_EQ(CgroupCpuQuota(root.path(), "0::/pod/absent"), 2);
}

TEST(CgroupCpuQuota, ReadsVersion1HoweverItsControllersAreSpelled) {
  for (const std::string folder : {"cpu", "cpu,cpuacct", "cpuacct,cpu", "cpuset,cpu,cpuacct"}) {
    const ScratchFolder root;
    root.Write(folder + "/cpu.cfs_quota_us", "-1\n");
    root.Write(folder + "/cpu.cfs_period_us", "100000\n");
    root.Write(folder + "/job/cpu.cfs_quota_us", "300000\n");
    root.Write(folder + "/job/cpu.cfs_period_us", "100000\n");
    for (const std::string listed : {"cpu", "cpu,cpuacct", "cpuacct,cpu"}) {
      SCOPED_TRACE(testing::Message() << listed << " in " << folder);
      EXPECT_EQ(CgroupCpuQuota(root.path(), "3:cpuset:/\n2:" + listed + ":/job\n0::/\n"), 3);
      EXPECT_EQ(CgroupCpuQuota(root.path(), "4:cpuacct:/job\n3:cpuset:/job\n2:" + listed + ":/"),
                0);
    }
  }
}

TEST(CgroupCpuQuota, ReadsAContainersOwnGroupAtTheRoot) {
  const ScratchFolder root;
  root.Write("cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  root.Write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path(), "2:cpuacct,cpu:/docker/1f\n"), 2);
}

TEST(CgroupMemoryLimit, TakesTheTightestAncestorInVersion2) {
  for (const std::string folder : {"", "unified/"}) {
    const ScratchFolder root;
    root.Write(folder + "memory.max", "max\n");
    root.Write(folder + "pod/memory.max", "4096\n");
    root.Write(folder + "pod/loose/memory.max", "8192\n");
    EXPECT_EQ(CgroupMemoryLimit(root.path(), "0::/\n"), 0);
    EXPECT_EQ(CgroupMemoryLimit(root.path(), "0::/pod/loose\n"), 4096);
  }
}

TEST(CgroupMemoryLimit, ReadsVersion1HoweverItsControllersAreSpelled) {
  for (const std::string folder : {"memory", "memory,hugetlb", "hugetlb,memory"}) {
    const ScratchFolder root;
    root.Write(folder + "/job/memory.limit_in_bytes", "2048\n");
    for (const std::string listed : {"memory", "memory,hugetlb"}) {
      EXPECT_EQ(CgroupMemoryLimit(root.path(), "4:" + listed + ":/job\n"), 2048) << folder;
    }
  }
}

TEST(CgroupMemoryLimit, CountsParentsOutsideTheContainerInVersion1) {
  const ScratchFolder root;
  root.Write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  root.Write("memory/memory.stat", "rss 512\nhierarchical_memory_limit 4096\ntotal_rss 512\n");
  EXPECT_EQ(CgroupMemoryLimit(root.path(), "4:memory:/task/1f\n"), 4096);
}

TEST(Printable, EscapesOnlyWhatATerminalWouldObey) {
  EXPECT_EQ(Printable("it's \"é\""), "it's \"é\"");
  EXPECT_EQ(Quoted("a\nb\x1b[2J"), "'a\\nb\\033[2J'");
}

}  // namespace
}  // namespace strop
