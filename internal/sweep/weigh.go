package sweep

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"steward/internal/redisops"
)

// A weight is the memory that a purge would free on one node.
type weight struct {
	bytes    span
	tooLarge []string // measured keys that the backup would leave
	anyLarge bool     // a backup would leave some, if there were one
}

// weigh measures every match if it can. A sample can miss the few keys that hold most of the
// memory, so it gives only the least; the most is whatever the server's other keys do not account for.
func (v *survey) weigh(ctx context.Context, count span) (weight, error) {
	if v.Scan.Key != "" || !v.spec.Weigh {
		return weight{}, nil
	}
	rand.Shuffle(len(v.matches), func(i, j int) { v.matches[i], v.matches[j] = v.matches[j], v.matches[i] })
	keys := v.matches
	if !v.complete() {
		keys = keys[:min(len(keys), sampleSize)]
	}
	sizes, guessed, err := v.measure(ctx, keys)
	if err != nil {
		return weight{}, err
	}
	var w weight
	var freed []int64
	for i, size := range sizes {
		w.anyLarge = w.anyLarge || size > MaxBackupKey
		if v.spec.Backup && size > MaxBackupKey {
			w.tooLarge = append(w.tooLarge, keys[i])
		} else {
			freed = append(freed, size)
		}
	}
	if guessed {
		return w, nil
	}
	w.bytes.low = leastTotal(freed, count.low-float64(len(w.tooLarge)))
	if v.complete() && len(sizes) == len(keys) {
		w.bytes.high = w.bytes.low
		return w, nil
	}
	w.bytes.high, err = v.unaccounted(ctx, count)
	w.bytes.high = max(w.bytes.high, w.bytes.low)
	return w, err
}

// measure returns the sizes of as many of the leading keys as there is time for.
func (v *survey) measure(ctx context.Context, keys []string) (sizes []int64, guessed bool, err error) {
	const atOnce = 500
	deadline := time.Now().Add(max(v.scanTime, defaultScanTime))
	for some := range slices.Chunk(keys, atOnce) {
		measured, err := v.client.Sizes(ctx, some, MaxBackupKey)
		if errors.Is(err, redisops.ErrNoMemoryCommand) {
			if !v.spec.Backup {
				return nil, true, nil
			}
			guessed = true
			measured, err = v.client.GuessSizes(ctx, some)
		}
		if err != nil {
			return nil, false, err
		}
		sizes = append(sizes, measured...)
		if time.Now().After(deadline) {
			break
		}
	}
	return sizes, guessed, nil
}

// leastTotal scales a sample up to so many keys. Its largest few count only for themselves, since they may be the only ones.
func leastTotal(sample []int64, count float64) float64 {
	if len(sample) == 0 {
		return 0
	}
	const outliers = 10
	slices.Sort(sample)
	usual := sample[max(len(sample)-1-outliers, 0)]
	var total, clipped float64
	for _, size := range sample {
		total += float64(size)
		clipped += float64(min(size, usual))
	}
	return total + max(count-float64(len(sample)), 0)*clipped/float64(len(sample))
}

// unaccounted returns the memory of the node's data, less what the keys that stay take at least.
func (v *survey) unaccounted(ctx context.Context, count span) (float64, error) {
	memory, err := v.node.Memory(ctx)
	if err != nil || memory.Used == 0 {
		return math.Inf(1), err
	}
	others, _, err := v.measure(ctx, v.others)
	return float64(memory.Data) - leastTotal(others, float64(v.size)-count.high), err
}
