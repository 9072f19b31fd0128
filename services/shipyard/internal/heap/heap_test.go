package heap

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestLaterCollectionsHaveTheUsualPace(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC sets the pace")
	}
	runtime.GC()
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if metrics.Read(percent); percent[0].Value.Uint64() == 100 {
			return
		}
	}
	t.Errorf("the percentage stayed at %d", percent[0].Value.Uint64())
}
