package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/problem"
	"steward/internal/redisops"
	"steward/internal/words"
)

// Preview is what a purge would do.
type Preview struct {
	Target    string         `json:"target"`
	Address   string         `json:"address" doc:"Ends in the number of the database."`
	Masters   int            `json:"masters"`
	Summary   string         `json:"summary"`
	Count     int64          `json:"count"`
	Exact     bool           `json:"exact" doc:"False when the count is an estimate from part of the keyspace."`
	Protected int64          `json:"protected"`
	Bytes     int64          `json:"bytes" doc:"Memory to be freed, estimated from a sample; 0 if unknown."`
	Groups    []Group        `json:"groups"`
	Samples   []keyname.Name `json:"samples"`
	Hint      string         `json:"hint,omitempty" doc:"The likely cause when nothing matches."`
	Cap       int64          `json:"cap" doc:"The suggested max."`
}

// Group is the matches that share a prefix.
type Group struct {
	Prefix keyname.Name `json:"prefix"`
	Count  int64        `json:"count"`
}

const (
	previewTime = 1400 * time.Millisecond
	// enoughMatches give an estimate within a few percent, so a scan that cannot finish in time stops there.
	enoughMatches = 10_000
	measured      = 500
	shown         = 10
	leastCap      = 1000
)

var errEnough = errors.New("the preview has seen enough")

// survey is what the scans of a preview have found.
type survey struct {
	sync.Mutex
	count, protected float64
	groups           map[string]float64
	sample           []string
	partial          bool
	unscaled         bool // a node would not say how many keys it has
}

// Preview implements jobs.Previewer.
func (k Kind) Preview(ctx context.Context, p Params) (Preview, error) {
	deadline := time.Now().Add(previewTime)
	binding, err := k.Runs.Targets.Bind(p.Target)
	if err != nil {
		return Preview{}, err
	}
	client, err := k.Runs.Targets.Client(ctx, binding)
	if err != nil {
		return Preview{}, err
	}
	s, err := newSelector(ctx, k.Runs.Store, client, p, k.Runs.Protect)
	if err != nil {
		return Preview{}, err
	}
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return Preview{}, err
	}
	defer nodes.Close()
	found := &survey{groups: map[string]float64{}}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, node := range s.nodes(nodes) {
		group.Go(func() error { return found.scan(groupCtx, s, node, deadline) })
	}
	if err := group.Wait(); err != nil {
		return Preview{}, err
	}
	preview := found.describe(p)
	preview.Target, preview.Address, preview.Masters = binding.Target, binding.Address, len(nodes)
	if p.MembersOf != "" {
		return preview, nil
	}
	sizes, err := client.Sizes(ctx, found.sample)
	for _, size := range sizes {
		preview.Bytes += size * preview.Count / int64(len(sizes))
	}
	if problem.Lasting(redisops.Explain(err)) { // MEMORY is not allowed
		err = nil
	}
	return preview, err
}

// scan looks at as much of a node as time allows, and adds the estimate for all of it.
func (v *survey) scan(ctx context.Context, s *selector, node *redisops.Node, deadline time.Time) error {
	size, err := s.size(ctx, node)
	if err != nil {
		return err
	}
	protected, err := s.protected(ctx)
	if err != nil {
		return err
	}
	var (
		count, spared, examined int64
		groups                  = map[string]int64{}
		sample                  []string
		twice                   repeats
		start                   = time.Now()
	)
	err = node.Walk(ctx, s.scan, "", func(page redisops.Page, looked int) error {
		chosen, protectedHere, err := s.choose(ctx, page.Names, protected)
		chosen = slices.DeleteFunc(chosen, twice.seen)
		count, spared, examined = count+int64(len(chosen)), spared+protectedHere, examined+int64(looked)
		for i, name := range chosen {
			groups[groupOf(name)]++
			if len(sample) < measured {
				sample = append(sample, name)
			} else if at := rand.IntN(int(count) - len(chosen) + i + 1); at < measured { // every match is as likely to be in it
				sample[at] = name
			}
		}
		projected := start.Add(time.Duration(float64(time.Since(start)) * float64(size) / float64(examined)))
		if err == nil && !page.Next.Done() && (time.Now().After(deadline) || count >= enoughMatches && projected.After(deadline)) {
			return errEnough
		}
		return err
	})
	v.Lock()
	defer v.Unlock()
	scale := 1.0
	if errors.Is(err, errEnough) {
		scale, err, v.partial, v.unscaled = max(float64(size)/float64(examined), 1), nil, true, v.unscaled || size == 0
	}
	v.count, v.protected, v.sample = v.count+scale*float64(count), v.protected+scale*float64(spared), append(v.sample, sample...)
	for prefix, n := range groups {
		v.groups[prefix] += scale * float64(n)
	}
	return err
}

// groupOf returns a name's first few segments, stopping before one that looks like an id.
func groupOf(name string) string {
	end := 0
	for range 3 {
		next := strings.IndexAny(name[end:], ":/|")
		if next < 0 || end > 0 && strings.ContainsAny(name[end:end+next], "0123456789") {
			break
		}
		end += next + 1
	}
	return name[:end]
}

func (v *survey) describe(p Params) Preview {
	preview := Preview{Count: int64(v.count), Exact: !v.partial, Protected: int64(v.protected), Groups: []Group{}}
	preview.Cap = max(2*preview.Count, leastCap)
	for _, prefix := range slices.SortedFunc(maps.Keys(v.groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(v.groups[b], v.groups[a]), strings.Compare(a, b))
	})[:min(shown, len(v.groups))] {
		preview.Groups = append(preview.Groups, Group{keyname.Name(prefix), int64(v.groups[prefix])})
	}
	rand.Shuffle(len(v.sample), func(i, j int) { v.sample[i], v.sample[j] = v.sample[j], v.sample[i] })
	preview.Samples = keyname.Convert[keyname.Name](v.sample[:min(shown, len(v.sample))])
	slices.Sort(preview.Samples)

	count := words.Count(preview.Count, p.Noun())
	switch {
	case preview.Count == 0 && preview.Exact:
		preview.Summary, preview.Hint = "Nothing matches.", p.Hint(preview.Protected)
	case preview.Count == 0:
		preview.Summary, preview.Hint = "Nothing matches in the part that there was time to scan. A dry run looks at all of it.", p.Hint(preview.Protected)
	case preview.Exact:
		preview.Summary = fmt.Sprintf("Exactly %s would be deleted.", count)
	case v.unscaled:
		preview.Summary = fmt.Sprintf("At least %s would be deleted. A dry run gives the exact count.", count)
	default:
		preview.Summary = fmt.Sprintf("About %s would be deleted. This is an estimate; a dry run gives the exact count.", count)
	}
	return preview
}

// Hint gives the likely cause when nothing matches.
func (p Params) Hint(protected int64) string {
	if protected > 0 {
		return "Every key that fits is protected."
	}
	for _, name := range slices.Concat(p.Patterns, p.Prefixes) {
		if strings.TrimSpace(string(name)) != string(name) {
			return fmt.Sprintf("%s begins or ends with a space, which counts as part of the name.", name)
		}
	}
	for _, name := range p.Patterns {
		switch pattern := string(name); {
		case pattern[0] == '^' || strings.Contains(pattern, ".*") || strings.HasSuffix(pattern, "$"):
			return fmt.Sprintf("%s looks like a regular expression, but a pattern is a glob: * stands for any text, as in deal/*.", name)
		case placeholder.MatchString(pattern):
			return fmt.Sprintf("%s holds a placeholder, which is filled only when a saved job is triggered.", name)
		case !slices.Contains(glob.Compile(pattern).Literals(), ""):
			return fmt.Sprintf("%s has no wildcard, so it matches only that exact name. Did you mean %s*?", name, name)
		}
	}
	for _, name := range p.Prefixes {
		if strings.Contains(string(name), "*") {
			return fmt.Sprintf("The prefix %s is literal text, so its * is not a wildcard. Give it as a pattern.", name)
		}
	}
	return "Check the letter case, the filters and the database number."
}
