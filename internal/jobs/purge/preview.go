package purge

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"steward/internal/glob"
	"steward/internal/keyname"
	"steward/internal/message"
	"steward/internal/redisops"
)

// Preview is what a purge would do.
type Preview struct {
	Target     string          `json:"target"`
	Address    string          `json:"address" doc:"Ends in the number of the database."`
	Masters    int             `json:"masters"`
	Summary    message.Message `json:"summary"`
	Count      int64           `json:"count"`
	Exact      bool            `json:"exact" doc:"False when the count is an estimate from part of the keyspace."`
	CountRange *Range          `json:"count_range,omitempty" doc:"Present when the count is not known to within 20%."`
	Protected  int64           `json:"protected"`
	TooLarge   int64           `json:"too_large,omitempty" doc:"Keys seen that are too large to back up, and would stay. They are not in the count."`
	Bytes      int64           `json:"bytes" doc:"Memory to be freed; 0 if unknown, and the least if there is a range."`
	BytesRange *Range          `json:"bytes_range,omitempty" doc:"Present when that is not known to within 20%."`
	Groups     []Group         `json:"groups"`
	Spared     []Spared        `json:"spared,omitempty" doc:"How many matches each of the first 100 excludes leaves."`
	Samples    []keyname.Name  `json:"samples"`
	Hint       message.Message `json:"hint,omitempty" doc:"The likely cause when nothing matches."`
	Cap        int64           `json:"cap" doc:"The suggested max."`
}

// Range is the least and the most that a figure can be.
type Range struct {
	Least int64 `json:"least"`
	Most  int64 `json:"most,omitempty" doc:"Absent if there is no telling."`
}

// closely is the half-width up to which a span is shown as one figure. It leaves room below the 20% that is promised.
const closely = 0.16

// rangeOf returns nil for a span that one figure can stand for.
func rangeOf(s span) *Range {
	if s.within(closely) {
		return nil
	}
	r := &Range{Least: int64(s.low)}
	if !math.IsInf(s.high, 1) {
		r.Most = int64(s.high)
	}
	return r
}

// Freed says how much memory the purge would free, or nothing if that is unknown.
func (p Preview) Freed() message.Message {
	size := func(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
	switch r := p.BytesRange; {
	case p.Bytes == 0:
		return ""
	case r == nil:
		return message.New("purge.frees_about", size(p.Bytes))
	case r.Most == 0:
		return message.New("purge.frees_at_least", size(r.Least))
	default:
		return message.New("purge.frees_between", size(r.Least), size(r.Most))
	}
}

// Spared is the matches that one exclude leaves.
type Spared struct {
	Exclude keyname.Name `json:"exclude"`
	Count   int64        `json:"count"`
}

// Group is the matches that share a prefix.
type Group struct {
	Prefix keyname.Name `json:"prefix"`
	Count  int64        `json:"count"`
}

const (
	shown    = 10
	leastCap = 1000
)

// Preview implements runner.Previewer.
func (k Kind) Preview(ctx context.Context, p Params) (Preview, error) {
	binding, err := k.Runs.Targets.Bind(p.Target)
	if err != nil {
		return Preview{}, err
	}
	client, err := k.Runs.Targets.Client(ctx, binding)
	if err != nil {
		return Preview{}, err
	}
	s, err := k.newSelector(ctx, client, p, k.Runs.Protect)
	if err != nil {
		return Preview{}, err
	}
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return Preview{}, err
	}
	defer nodes.Close()
	if p.Backup {
		if err := checkBackup(ctx, nodes[0]); err != nil {
			return Preview{}, err
		}
	}
	var all findings
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range s.Nodes(nodes) {
		group.Go(func() error { return all.examine(ctx, s, node) })
	}
	if err := group.Wait(); err != nil {
		return Preview{}, err
	}
	preview := all.preview()
	preview.Target, preview.Address, preview.Masters = binding.Target, binding.Address, len(nodes)
	preview.Summary = preview.summary(p.count)
	for i, exclude := range p.Excludes[:min(len(p.Excludes), excludesShown)] {
		preview.Spared = append(preview.Spared, Spared{exclude, int64(math.Ceil(all.spared[i]))})
	}
	if preview.Count == 0 && preview.TooLarge == 0 {
		preview.Hint = p.Hint(preview.Protected)
	}
	return preview, nil
}

// findings add up the surveys of all nodes.
type findings struct {
	mu sync.Mutex
	tally
	count, bytes span
	partial      bool
	tooLarge     int64
	samples      []string
}

func (f *findings) examine(ctx context.Context, s *selector, node *redisops.Node) error {
	v, err := s.survey(ctx, node)
	if err != nil {
		return err
	}
	estimate := v.estimate()
	weight, err := v.weigh(ctx, estimate.count)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	left := float64(len(weight.tooLarge))
	f.include(estimate.tally, 1)
	f.add(weight.tooLarge, 0, -1)
	f.count = f.count.plus(estimate.count).plus(span{-left, -left})
	f.bytes = f.bytes.plus(weight.bytes)
	f.partial = f.partial || !v.exact
	f.tooLarge += int64(left)
	for _, name := range v.matches[:min(len(v.matches), shown)] {
		if !slices.Contains(weight.tooLarge, name) && !slices.Contains(f.samples, name) {
			f.samples = append(f.samples, name)
		}
	}
	return nil
}

func (f *findings) preview() Preview {
	p := Preview{
		Count: int64(f.matches), Exact: !f.partial, CountRange: rangeOf(f.count), Protected: int64(f.protected), TooLarge: f.tooLarge,
		Bytes: int64(f.bytes.low), BytesRange: rangeOf(f.bytes), Groups: []Group{},
	}
	if p.BytesRange == nil {
		p.Bytes = int64((f.bytes.low + f.bytes.high) / 2)
	}
	p.Cap = max(2*p.Count, leastCap)
	for prefix, count := range f.groups {
		if count >= 1 {
			p.Groups = append(p.Groups, Group{keyname.Name(prefix), int64(count)})
		}
	}
	slices.SortFunc(p.Groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Prefix, b.Prefix)) })
	p.Groups = p.Groups[:min(shown, len(p.Groups))]
	rand.Shuffle(len(f.samples), func(i, j int) { f.samples[i], f.samples[j] = f.samples[j], f.samples[i] })
	p.Samples = keyname.Convert[keyname.Name](f.samples[:min(shown, len(f.samples))])
	slices.Sort(p.Samples)
	return p
}

func (p Preview) summary(count func(int64) message.Message) message.Message {
	switch r := p.CountRange; {
	case p.Exact && p.Count == 0 && p.TooLarge > 0:
		return "purge.nothing_deleted"
	case p.Exact && p.Count == 0:
		return "purge.no_match"
	case p.Exact:
		return message.New("purge.exactly", count(p.Count))
	case p.Count == 0:
		return "purge.no_match_so_far"
	case r == nil:
		return message.New("purge.about", count(p.Count))
	case r.Most == 0:
		return message.New("purge.at_least", count(r.Least))
	default:
		return message.New("purge.between", r.Least, count(r.Most))
	}
}

var byteEscape = regexp.MustCompile(`\\x[0-9a-fA-F]{2}`)

// Hint gives the likely cause when nothing matches.
func (p Params) Hint(protected int64) message.Message {
	if protected > 0 {
		return "purge.hint_protected"
	}
	if p.FromRun != "" {
		return "purge.hint_list_gone"
	}
	for _, name := range slices.Concat(p.Patterns, p.Prefixes) {
		if strings.TrimSpace(string(name)) != string(name) {
			return message.New("purge.hint_space", name)
		}
	}
	for _, name := range p.Patterns {
		switch pattern := string(name); {
		case byteEscape.MatchString(pattern):
			return message.New("purge.hint_byte_escapes", strings.Trim(pattern, `"`))
		case glob.WithLiteralBackslashes(pattern) != pattern:
			return message.New("purge.hint_backslashes", glob.WithLiteralBackslashes(pattern))
		case pattern[0] == '^' || strings.Contains(pattern, ".*") || strings.HasSuffix(pattern, "$"):
			return message.New("purge.hint_regex", name)
		case placeholder.MatchString(pattern):
			return message.New("purge.hint_placeholder", name)
		case !slices.Contains(glob.Compile(pattern).Literals(), ""):
			return message.New("purge.hint_no_wildcard", name, name)
		}
	}
	for _, name := range p.Prefixes {
		if strings.Contains(string(name), "*") {
			return message.New("purge.hint_literal_prefix", name)
		}
	}
	return "purge.hint_case"
}
