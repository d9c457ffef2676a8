package redisops

import (
	"fmt"
	"testing"
	"time"
)

func TestAReplicaIsWaitedForOnlyWhileItCatchesUp(t *testing.T) {
	t.Parallel()
	var watch replicaWatch
	start := time.Now()
	for _, step := range []struct {
		second, master, confirmed int
		behind                    bool
	}{
		{0, 100, 100, false},
		{1, 200, 100, false},
		{4, 300, 100, true},
		{25, 300, 150, true},
		{50, 300, 150, true},
		{56, 300, 150, false},
	} {
		watch.observe(start.Add(time.Duration(step.second)*time.Second), map[string]string{
			"master_repl_offset": fmt.Sprint(step.master),
			"slave0":             fmt.Sprintf("ip=10.0.0.2,port=6379,state=online,offset=%d,lag=0", step.confirmed),
		})
		if behind := watch.behind != ""; behind != step.behind {
			t.Errorf("at second %d, behind is %t", step.second, behind)
		}
	}
}
