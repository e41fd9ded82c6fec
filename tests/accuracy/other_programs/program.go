// Closures, interfaces, deferred calls, maps and sorting, with nothing that changes stacks.
package main

import (
	"runtime"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// As in ../program/marks.h.
const markStart, markStop, markAlone = 0x2b5e0001, 0x2b5e0004, 0x2b5e0005

var (
	sink    int
	numbers = sort.IntSlice{5, 3, 9, 1, 7}
	sorted  = sort.Interface(&numbers)
	table   = map[string]int{"spool": 1, "reel": 2}
	text    = make([]byte, 0, 64)
)

//go:noinline
func mark(which uintptr) { syscall.RawSyscall(syscall.SYS_CLOSE, which, 0, 0) }

//go:noinline
func largeFrame(seed int) int {
	var cells [700]int
	cells[seed] = seed
	return cells[sink&511] + leaf(seed)
}

//go:noinline
func leaf(seed int) int { return seed*3 + sink/seed }

//go:noinline
func descend(depth int, last func(int) int) (total int) {
	defer func() { total += leaf(depth + 1) }()
	if depth == 0 {
		return last(2)
	}
	return descend(depth-1, last) ^ depth
}

//go:noinline
func work() {
	sink = descend(2, largeFrame) + table["reel"] + strings.Index("bobbin and thread", "read")
	sort.Sort(sorted)
	sink += copy(text[:9], strconv.AppendFloat(strconv.AppendInt(text, int64(sink), 10), 2.5, 'g', 4, 64))
}

//go:noinline
func growStack() int {
	var cells [32 << 10]byte
	return int(cells[sink&1023]) + leaf(1)
}

func main() {
	sink = growStack()
	// The monitor thread comes to rest, and any preemption that it has asked for is spent.
	mark(markAlone)
	syscall.RawSyscall(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&syscall.Timespec{Sec: 1})), 0, 0)
	runtime.Gosched()
	mark(markStart)
	work()
	mark(markStop)
	syscall.Exit(0)
}
