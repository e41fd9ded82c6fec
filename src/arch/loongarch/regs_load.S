#include "arch/regs_load.inc"

#if defined(US_HOST_ARCH) && defined(__loongarch__)

BEGIN_FUNCTION(unspool_regs_load)
    st.d    $ra, $a0, AT(0)
    .irp    n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    st.d    $r\n, $a0, AT(\n)
    .endr
    li.d    $t0, 0xffffffff
    st.d    $t0, $a0, 0
    jr      $ra
END_FUNCTION(unspool_regs_load)

#endif
