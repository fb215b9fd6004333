#include "schema/os/cores.h"

namespace strop {

CoreKind CoreDesign::kind() const {
  switch (implementer << 12 | part) {
    case 0x41'C05:  // Cortex-A5
    case 0x41'C07:  // A7
    case 0x41'C08:  // A8
    case 0x41'D01:  // A32
    case 0x41'D02:  // A34
    case 0x41'D04:  // A35
      return CoreKind::kInOrderNarrow;
    case 0x41'D03:  // A53
    case 0x41'D05:  // A55
    case 0x41'D46:  // A510
    case 0x41'D80:  // A520
    case 0x51'801:  // Kryo Silver
    case 0x51'803:
    case 0x51'805:
      return CoreKind::kInOrder;
    case 0x41'C0D:  // A12
    case 0x41'C0E:  // A17
    case 0x41'C0F:  // A15
    case 0x41'D07:  // A57
    case 0x41'D08:  // A72
    case 0x41'D09:  // A73
    case 0x41'D0A:  // A75
    case 0x51'800:  // Kryo 2xx and 3xx Gold
    case 0x51'802:
      return CoreKind::kOnePipe;
    case 0x41'D0B:  // A76
    case 0x41'D0C:  // Neoverse N1
    case 0x41'D0D:  // A77
    case 0x41'D0E:  // A76AE
    case 0x41'D41:  // A78
    case 0x41'D42:  // A78AE
    case 0x41'D4B:  // A78C
    case 0x41'D47:  // A710
    case 0x41'D49:  // N2
    case 0x41'D4D:  // A715
    case 0x41'D81:  // A720
    case 0x41'D87:  // A725
    case 0x51'804:  // Kryo 4xx Gold
      return CoreKind::kTwoPipes;
    case 0x41'D40:  // V1
    case 0x41'D44:  // X1
    case 0x41'D4C:  // X1C
    case 0x41'D48:  // X2
    case 0x41'D4E:  // X3
    case 0x41'D4F:  // V2
    case 0x41'D82:  // X4
    case 0x41'D84:  // V3
    case 0x41'D85:  // X925
    case 0x51'001:  // Oryon
      return CoreKind::kFourPipes;
    default:
      return CoreKind::kUsual;
  }
}

CpuSet Cores::FastAmong(const CpuSet& allowed) const {
  const CpuSet fast = allowed & ~little;
  return fast.any() ? fast : allowed;
}

}  // namespace strop
