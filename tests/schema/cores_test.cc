// big.LITTLE, on mock trees of /proc and /sys.
#include "schema/os/cores.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gtest/gtest.h"

#include "schema/os/linux/settings.h"
#include "schema/os/processor.h"
#include "tests/support/scratch_folder.h"

namespace strop {
namespace {

constexpr int kA7 = 0xC07;
constexpr int kA15 = 0xC0F;
constexpr int kA53 = 0xD03;
constexpr int kA55 = 0xD05;
constexpr int kA72 = 0xD08;
constexpr int kA73 = 0xD09;
constexpr int kA76 = 0xD0B;
constexpr int kX1 = 0xD44;

// A 0 leaves that fact out of the tree.
struct Cluster {
  int count;
  int part = 0;
  int capacity = 0;
  int megahertz = 0;
  bool is_online = true;
};
using Clusters = std::vector<Cluster>;

class Board {
 public:
  explicit Board(const Clusters& clusters) {
    std::string info;
    int cpu = 0;
    for (const Cluster& cluster : clusters) {
      for (int i = 0; i < cluster.count; ++i, ++cpu) {
        if (!cluster.is_online) continue;
        online_[cpu] = true;
        absl::StrAppend(&info, "processor\t: ", cpu, "\nmodel name\t: Some Processor: rev 4\n");
        if (cluster.part != 0) {
          absl::StrAppendFormat(&info,
                                "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: %#x\n",
                                cluster.part);
        }
        info += "\n";
        if (cluster.capacity != 0) Write(cpu, "cpu_capacity", absl::StrCat(cluster.capacity));
        if (cluster.megahertz != 0) {
          Write(cpu, "cpufreq/cpuinfo_max_freq", absl::StrCat(cluster.megahertz, "000"));
        }
      }
    }
    root_.Write("proc/cpuinfo", info);
  }

  void Write(int cpu, const std::string& file, const std::string& text) const {
    root_.Write(absl::StrCat("sys/devices/system/cpu/cpu", cpu, "/", file), text + "\n");
  }
  const ScratchFolder& root() const { return root_; }
  Cores Find(uint64_t mask = ~0ULL) const {
    return FindCores(root_.path(), online_ & CpuSet(mask));
  }
  uint64_t Fast(uint64_t mask = ~0ULL) const {
    return Find(mask).FastAmong(online_ & CpuSet(mask)).to_ullong();
  }

 private:
  ScratchFolder root_;
  CpuSet online_;
};

Clusters Without(Clusters clusters, std::initializer_list<int Cluster::*> facts) {
  for (Cluster& cluster : clusters) {
    for (const auto fact : facts) cluster.*fact = 0;
  }
  return clusters;
}

Clusters Rk3588() { return {{4, kA55, 414, 1800}, {2, kA76, 1002, 2256}, {2, kA76, 1024, 2304}}; }

TEST(FindCores, NeedsOnlyOneOfDesignsCapacitiesAndClocks) {
  const std::vector<std::pair<Clusters, uint64_t>> boards = {
      {Rk3588(), 0xF0},
      // RK3399.
      {{{4, kA53, 381, 1416}, {2, kA72, 1024, 1800}}, 0x30},
      // Prime and big cores both count, even if they are further apart than big and little.
      {{{4, kA55, 380, 1785}, {3, kA76, 870, 2419}, {1, kA76, 1024, 2841}}, 0xF0},
      {{{4, kA55, 260, 1800}, {2, kA76, 498, 2250}, {2, kX1, 1024, 2800}}, 0xF0},
      // A 32-bit one, whose big cores come first.
      {{{4, kA15, 1024, 2000}, {4, kA7, 377, 1400}}, 0x0F},
  };
  for (const auto& [clusters, fast] : boards) {
    EXPECT_EQ(Board(clusters).Fast(), fast);
    EXPECT_EQ(Board(Without(clusters, {&Cluster::capacity, &Cluster::megahertz})).Fast(), fast);
    EXPECT_EQ(Board(Without(clusters, {&Cluster::part, &Cluster::megahertz})).Fast(), fast);
    EXPECT_EQ(Board(Without(clusters, {&Cluster::part, &Cluster::capacity})).Fast(), fast);
  }
}

TEST(FindCores, IsNotMisledByLittleCoresWithTheHigherClock) {
  const Clusters s922x = {{2, kA53, 623, 1896}, {4, kA73, 1024, 1800}};
  EXPECT_EQ(Board(s922x).Fast(), 0x3CU);
  EXPECT_EQ(Board(Without(s922x, {&Cluster::capacity})).Fast(), 0x3CU);
  EXPECT_EQ(Board(Without(s922x, {&Cluster::part})).Fast(), 0x3CU);
}

TEST(FindCores, CountsEqualCoresWhateverTheirClocks) {
  EXPECT_EQ(Board({{4, kA53, 1024, 1700}, {4, kA53, 602, 1000}}).Fast(), 0xFFU);
  EXPECT_EQ(Board({{4, 0, 1024, 2300}, {4, 0, 801, 1800}}).Fast(), 0xFFU);
  // Two favoured cores of eight, with two threads each.
  EXPECT_EQ(Board({{6, 0, 1024, 4700}, {2, 0, 1024, 5100}, {6, 0, 1024, 4700}, {2, 0, 1024, 5100}})
                .Fast(),
            0xFFFFU);
}

TEST(FindCores, RatesUnknownDesignsBySys) {
  EXPECT_EQ(Board({{4, 0x111, 450, 2000}, {4, 0x222, 1024, 3200}}).Fast(), 0xF0U);
  // A device tree without capacities makes them all 1024.
  EXPECT_EQ(Board({{4, 0x111, 1024, 2000}, {4, 0x222, 1024, 3200}}).Fast(), 0xF0U);
  EXPECT_EQ(Board({{4, 0x111}, {4, 0x222}}).Fast(), 0xFFU);
  EXPECT_EQ(Board({{4, 0, 450}, {4}}).Fast(), 0xFFU);
}

TEST(FindCores, KeepsWithinTheAffinityMask) {
  for (const Clusters& clusters : {Rk3588(), Without(Rk3588(), {&Cluster::part})}) {
    const Board board(clusters);
    EXPECT_EQ(board.Fast(0x0F), 0x0FU);
    EXPECT_EQ(board.Fast(0x4F), 0x40U);
    EXPECT_EQ(board.Find(0x4F).first_fast, 6);
    EXPECT_EQ(board.Find(0x0C).first_fast, 2);
  }
  EXPECT_EQ(Board(Rk3588()).Find().design.kind(), CoreKind::kTwoPipes);
  EXPECT_EQ(Board(Rk3588()).Find(0x0F).design.kind(), CoreKind::kInOrder);
  // Big cores are not little beside a prime one.
  EXPECT_EQ(Board({{4, 0, 260}, {2, 0, 498}, {2, 0, 1024}}).Fast(0xF0), 0xF0U);
}

TEST(FindCores, SkipsOfflineCpus) {
  for (Clusters clusters : {Rk3588(), Without(Rk3588(), {&Cluster::part})}) {
    clusters[1].is_online = false;
    EXPECT_EQ(Board(clusters).Fast(), 0xC0U);
    clusters[2].is_online = false;
    EXPECT_EQ(Board(clusters).Fast(), 0x0FU);
  }
}

TEST(FindCores, DistrustsAListThatLacksAnAllowedCpu) {
  const Board board(Rk3588());
  // As a container shows CPUs 3 and 4.
  board.root().Write("proc/cpuinfo",
                     "processor : 0\nCPU implementer : 0x41\nCPU part : 0xd05\n\n"
                     "processor : 1\nCPU implementer : 0x41\nCPU part : 0xd0b\n");
  board.Write(4, "regs/identification/midr_el1", "0x00000000414fd0b0");
  EXPECT_EQ(board.Fast(0x18), 0x10U);
  EXPECT_EQ(board.Find(0x18).design.part, kA76);
}

TEST(FindCores, ReadsTheOneDesignOfAnOldKernel) {
  const Board board(Clusters{{2}});
  board.root().Write(
      "proc/cpuinfo",
      "Processor\t: ARMv7 Processor rev 4 (v7l)\nprocessor\t: 0\n\nprocessor\t: 1\n\n"
      "CPU implementer\t: 0x41\nCPU part\t: 0xc07\n\nHardware\t: sun7i\n");
  EXPECT_EQ(board.Fast(), 0x3U);
  EXPECT_EQ(board.Find().design.kind(), CoreKind::kInOrderNarrow);
}

TEST(FindCores, CountsAllIfTheFilesAreMissingOrDamaged) {
  const ScratchFolder root;
  for (const char* text :
       {"", ":", "processor : -1\nCPU implementer : 1\nCPU part : 2\nCPU part"}) {
    if (*text != 0) {
      root.Write("proc/cpuinfo", text);
      root.Write("sys/devices/system/cpu/cpu0/cpu_capacity", text);
    }
    const Cores cores = FindCores(root.path(), 0xF);
    EXPECT_EQ(cores.FastAmong(0xF), 0xF);
    EXPECT_EQ(cores.design.kind(), CoreKind::kUsual);
  }
}

TEST(ProcessorCaches, AreThoseOfTheFastCores) {
  const Board board(Rk3588());
  const auto caches = [&] { return ProcessorCaches(board.root().path(), board.Find().first_fast); };
  board.Write(0, "cache/index2/size", "128K");
  EXPECT_EQ(caches().core_bytes, CacheSizes().core_bytes);
  board.Write(4, "cache/index2/size", "1024K");
  EXPECT_EQ(caches().core_bytes, 1024U << 10);
  EXPECT_EQ(caches().shared_bytes, 1024U << 10);
  board.Write(4, "cache/index3/size", "3072K");
  EXPECT_EQ(caches().shared_bytes, 3072U << 10);
}

}  // namespace
}  // namespace strop
