#include "schema/support/page_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "schema/os/linux/settings.h"
#include "schema/os/pages.h"
#include "schema/support/bytes.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

// Enough to open a pool, and too little for huge pages, which cannot be told apart one by one.
constexpr size_t kLayerBytes = 256 << 10;

size_t ResidentBytes(std::byte* start, size_t size) {
  std::vector<unsigned char> pages(size / PageBytes());
  if (mincore(start, size, pages.data()) != 0) return 0;
  return std::ranges::count_if(pages, [](unsigned char page) { return page % 2 != 0; }) *
         PageBytes();
}

TEST(PagePool, ServesOnlyWhileItIsOpen) {
  PagePool pool;
  EXPECT_EQ(pool.Allocate(kLayerBytes), nullptr);
  pool.Open(100);
  EXPECT_EQ(pool.Allocate(kLayerBytes), nullptr);
  pool.Open(kLayerBytes);
  std::byte* block = pool.Allocate(kLayerBytes);
  ASSERT_NE(block, nullptr);
  pool.Close();
  EXPECT_EQ(pool.Allocate(kLayerBytes), nullptr);
  pool.Free(block, kLayerBytes);
}

TEST(PagePool, KeepsFreedPagesUntilItCloses) {
  PagePool pool;
  pool.Open(kLayerBytes);
  std::byte* temporary = pool.Allocate(kLayerBytes);
  std::byte* kept = pool.Allocate(kLayerBytes);
  std::memset(temporary, 1, kLayerBytes);
  std::memset(kept, 2, kLayerBytes);
  pool.Free(temporary, kLayerBytes);
  ASSERT_EQ(pool.Allocate(kLayerBytes), temporary);
  EXPECT_EQ(ResidentBytes(temporary, kLayerBytes), kLayerBytes);
  pool.Free(temporary, kLayerBytes);
  pool.Close();
  EXPECT_EQ(ResidentBytes(temporary, kLayerBytes), 0);
  EXPECT_EQ(std::count(kept, kept + kLayerBytes, std::byte{2}), kLayerBytes);
  pool.Free(kept, kLayerBytes);
}

TEST(PagePool, HandsAdoptedPagesOutWithoutAFault) {
  PagePool pool;
  pool.Open(kLayerBytes);
  std::byte* first = pool.Allocate(kLayerBytes);
  std::byte* file = AllocatePages(kLayerBytes);
  std::memset(file, 1, kLayerBytes);
  const bool is_adopted = pool.Adopt(file, kLayerBytes);
  std::byte* second = pool.Allocate(kLayerBytes);
  EXPECT_EQ(ResidentBytes(second, kLayerBytes), is_adopted ? kLayerBytes : 0);
  EXPECT_EQ(ResidentBytes(file, kLayerBytes), is_adopted ? 0 : kLayerBytes);
  FreePages(file, kLayerBytes);
  pool.Free(first, kLayerBytes);
  pool.Free(second, kLayerBytes);
  if (!is_adopted) GTEST_SKIP() << "this system cannot move pages";
}

TEST(PagePool, BlocksKeepTheirContentsWhateverComesAndGoes) {
  struct Block {
    std::byte* start;
    size_t size;
    std::byte filling;
  };
  Random random(1);
  PagePool pool;
  std::vector<Block> blocks;
  const auto free_one = [&] {
    std::swap(blocks[random.Int(0, std::ssize(blocks) - 1)], blocks.back());
    const auto [start, size, filling] = blocks.back();
    EXPECT_EQ(std::count(start, start + size, filling), size);
    pool.Free(start, size);
    blocks.pop_back();
  };
  for (int step = 0; step < 3000; ++step) {
    if (step % 100 == 0) pool.Open(random.Chance() ? kLayerBytes : 8 * kLayerBytes);
    if (step % 100 == 70) pool.Close();
    if (step % 10 == 0) {
      std::byte* file = AllocatePages(kLayerBytes);
      std::memset(file, 0xFF, kLayerBytes);
      pool.Adopt(file, kLayerBytes);
      FreePages(file, kLayerBytes);
    }
    if (!blocks.empty() && random.Int(0, 2) == 0) free_one();
    const auto size = static_cast<size_t>(random.Int(1, random.Chance() ? 9000 : 150000));
    if (std::byte* start = pool.Allocate(size)) {
      ASSERT_EQ(reinterpret_cast<uintptr_t>(start) % kAlignment, 0);
      blocks.push_back({start, size, static_cast<std::byte>(1 + step % 250)});
      std::fill_n(start, size, blocks.back().filling);
    }
  }
  while (!blocks.empty()) free_one();
}

TEST(HugePages, AreQuickUnlessTheyAreOffOrReportedToAHost) {
  EXPECT_TRUE(AreHugePagesQuick("always [madvise] never\n", "-1\n"));
  EXPECT_TRUE(AreHugePagesQuick("[always] madvise never\n", "11\n"));
  EXPECT_TRUE(AreHugePagesQuick("[always] madvise never\n", "4294967295\n"));
  EXPECT_TRUE(AreHugePagesQuick("[always] madvise never\n", ""));
  EXPECT_FALSE(AreHugePagesQuick("always [madvise] never\n", "9\n"));
  EXPECT_FALSE(AreHugePagesQuick("always madvise [never]\n", "-1\n"));
  EXPECT_FALSE(AreHugePagesQuick("", ""));
}

}  // namespace
}  // namespace strop
