package wake

import "testing"

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func TestASignalWakesAllWhoAskedBeforeItAndNoOther(t *testing.T) {
	var b Broadcast
	b.Signal()
	first, second := b.Next(), b.Next()
	if isClosed(first) {
		t.Error("an earlier signal woke a later waiter")
	}
	if b.Signal(); !isClosed(first) || !isClosed(second) || isClosed(b.Next()) {
		t.Error("the signal did not wake exactly those who waited")
	}
}
