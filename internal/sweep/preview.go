package sweep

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
	"steward/internal/keyspace"
	"steward/internal/message"
	"steward/internal/redisops"
)

// Preview is what a sweep would do.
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

	UnknownIdle int64 `json:"unknown_idle,omitempty" doc:"Keys that would stay because their idle times cannot be trusted."`
	BackupFits  bool  `json:"backup_fits,omitempty" doc:"A backup would hold every key, and the database has room for it."`
	Entries     int64 `json:"entries,omitempty" doc:"For a trim, about how many would be removed."`

	// Matches has every key that matches if there are few enough, and otherwise a fair sample, in random order.
	Matches []string `json:"-"`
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

// Freed says how much memory the sweep would free, or nothing if that is unknown.
func (p Preview) Freed() message.Message {
	size := func(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
	switch r := p.BytesRange; {
	case p.Bytes == 0:
		return ""
	case r == nil:
		return message.New("sweep.frees_about", size(p.Bytes))
	case r.Most == 0:
		return message.New("sweep.frees_at_least", size(r.Least))
	default:
		return message.New("sweep.frees_between", size(r.Least), size(r.Most))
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

// findings add up the surveys of all nodes.
type findings struct {
	mu sync.Mutex
	tally
	count, bytes span
	partial      bool
	tooLarge     int64
	anyLarge     bool
	samples      []string // to show
	sampled      []string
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
	f.add(weight.tooLarge, keyspace.Passed{}, -1)
	f.anyLarge = f.anyLarge || weight.anyLarge
	f.sampled = append(f.sampled, v.matches...)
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
	p.Cap = SuggestedCap(p.Count)
	rand.Shuffle(len(f.sampled), func(i, j int) { f.sampled[i], f.sampled[j] = f.sampled[j], f.sampled[i] })
	p.UnknownIdle, p.Matches = int64(f.unknownIdle), f.sampled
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

// Foresee returns the preview of a sweep whose selection has been planned.
func (e Engine) Foresee(ctx context.Context, spec Spec) (Preview, error) {
	binding, err := e.Runs.Targets.Bind(spec.Target)
	if err != nil {
		return Preview{}, err
	}
	client, err := e.Runs.Targets.QuietClient(ctx, binding)
	if err != nil {
		return Preview{}, err
	}
	s, err := e.newSelector(ctx, client, spec, e.Runs.Protect)
	if err != nil {
		return Preview{}, err
	}
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return Preview{}, err
	}
	defer nodes.Close()
	_, noBackup := checkBackup(ctx, nodes[0])
	if noBackup != nil && spec.Backup {
		return Preview{}, noBackup
	}
	all, err := s.surveyAll(ctx, nodes)
	if err != nil {
		return Preview{}, err
	}
	preview := all.preview()
	preview.Target, preview.Address, preview.Masters = binding.Target, binding.Address, len(nodes)
	preview.Summary = preview.summary(spec)
	preview.BackupFits = noBackup == nil && !all.anyLarge && preview.Bytes > 0 && all.bytes.high <= float64(e.backupRoom())
	for i, exclude := range spec.Excludes[:min(len(spec.Excludes), excludesShown)] {
		preview.Spared = append(preview.Spared, Spared{exclude, int64(math.Ceil(all.spared[i]))})
	}
	switch {
	case preview.UnknownIdle > 0:
		preview.Hint = unknownIdle(preview.UnknownIdle, cmp.Or(s.IdleDoubt, redisops.SharedValue))
	case preview.Count == 0 && preview.TooLarge == 0:
		preview.Hint = spec.Hint(preview.Protected)
	}
	return preview, nil
}

// backupRoom is the most that a backup is made of unless someone asks for it: 1 GB, and a quarter of the disk that is free.
func (e Engine) backupRoom() int64 { return min(1<<30, e.Store.FreeSpace()/4) }

func (s *selector) surveyAll(ctx context.Context, masters redisops.Nodes) (*findings, error) {
	if err := s.CheckIdle(ctx, masters); err != nil {
		return nil, err
	}
	all := new(findings)
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range s.Nodes(masters) {
		group.Go(func() error {
			if s.spec.ScanReplicas {
				if _, err := node.ScanOnReplica(ctx); err != nil {
					return err
				}
			}
			return all.examine(ctx, s, node)
		})
	}
	return all, group.Wait()
}

func (p Preview) summary(spec Spec) message.Message {
	would := spec.Words.Would
	switch r := p.CountRange; {
	case p.Exact && p.Count == 0 && p.TooLarge+p.UnknownIdle == 0:
		return "sweep.no_match"
	case p.Exact && p.Count == 0:
		return message.New("sweep.nothing", would)
	case p.Exact:
		return message.New("sweep.exactly", spec.count(p.Count), would)
	case p.Count == 0:
		return "sweep.no_match_so_far"
	case r == nil:
		return message.New("sweep.about", spec.count(p.Count), would)
	case r.Most == 0:
		return message.New("sweep.at_least", spec.count(r.Least), would)
	default:
		return message.New("sweep.between", r.Least, spec.count(r.Most), would)
	}
}

// SuggestedCap leaves room for twice what a preview found.
func SuggestedCap(found int64) int64 { return max(2*found, leastCap) }

var byteEscape = regexp.MustCompile(`\\x[0-9a-fA-F]{2}`)

// Hint gives the likely cause when nothing matches.
func (p Spec) Hint(protected int64) message.Message {
	if protected > 0 {
		return "sweep.hint_protected"
	}
	if p.FromRun != "" {
		return "sweep.hint_list_gone"
	}
	for _, name := range slices.Concat(p.Patterns, p.Prefixes) {
		if strings.TrimSpace(string(name)) != string(name) {
			return message.New("sweep.hint_space", name)
		}
	}
	for _, name := range p.Patterns {
		switch pattern := string(name); {
		case byteEscape.MatchString(pattern):
			return message.New("sweep.hint_byte_escapes", strings.Trim(pattern, `"`))
		case glob.WithLiteralBackslashes(pattern) != pattern:
			return message.New("sweep.hint_backslashes", glob.WithLiteralBackslashes(pattern))
		case pattern[0] == '^' || strings.Contains(pattern, ".*") || strings.HasSuffix(pattern, "$"):
			return message.New("sweep.hint_regex", name)
		case strings.Contains(pattern, "${"):
			return message.New("sweep.hint_placeholder", name)
		case !slices.Contains(glob.Compile(pattern).Literals(), ""):
			return message.New("sweep.hint_no_wildcard", name, name)
		}
	}
	for _, name := range p.Prefixes {
		if strings.Contains(string(name), "*") {
			return message.New("sweep.hint_literal_prefix", name)
		}
	}
	if p.NoTTL {
		return message.Sentences("sweep.hint_expiring", "sweep.hint_case")
	}
	return "sweep.hint_case"
}
