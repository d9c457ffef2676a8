package analyze

import (
	"iter"
	"strings"

	"steward/internal/keyname"
)

// A branch is the shapes that begin with the same tokens. Words that are ids can look like any other, as user names do,
// so a branch that comes to have too many words is folded: its rare ones become a wildcard, and so does any new one.
type branch struct {
	Next   map[string]*branch `json:"next,omitempty"`
	Folded bool               `json:"folded,omitempty"`
	Family *family            `json:"family,omitempty"` // of the shape that ends here
}

// A tree has every shape seen. Its size is bounded, whatever the names.
type tree struct {
	Root branch `json:"root"`
	Size int    `json:"size"`
	// Full is set once folding no longer helps. A name that needs a new branch then ends in a wildcard.
	Full bool `json:"full,omitempty"`

	crowded bool // it needs tidying
}

const (
	mostBranches = 30_000
	mostWords    = 1000 // in one branch
	// fewWords is how many a branch may have before the result folds its rare ones, and before a tree that is too large does.
	fewWords = 40
)

// familyOf returns a name's family, which it makes if it must. The pointer holds until the tree is tidied.
func (t *tree) familyOf(name string, s *shape) *family {
	s.read(name)
	at := &t.Root
	for i := range s.ends {
		next := at.Next[string(s.token(i))]
		if next == nil && at.Folded {
			next = at.Next[widen(s.token(i))]
		}
		if next == nil && t.Full {
			at = t.grow(at, wild)
			break
		}
		switch {
		case next != nil:
			at = next
		case at.Folded:
			at = t.grow(at, widen(s.token(i)))
		default:
			at = t.grow(at, string(s.token(i)))
		}
	}
	if at.Family == nil {
		const longestExample = 200
		example := strings.Clone(name[:min(len(name), longestExample)])
		at.Family = &family{Example: keyname.Name(example), Shared: len(example)}
	}
	at.Family.share(name)
	return at.Family
}

// grow returns the branch that follows another by a token, which it makes if it must.
func (t *tree) grow(from *branch, token string) *branch {
	if next := from.Next[token]; next != nil {
		return next
	}
	if from.Next == nil {
		from.Next = map[string]*branch{}
	}
	from.Next[token] = new(branch)
	t.Size++
	t.crowded = t.crowded || !t.Full && (t.Size > mostBranches || len(from.Next) > mostWords && !from.Folded)
	return from.Next[token]
}

// tidy folds the branches that have too many words.
func (t *tree) tidy() {
	t.crowded = false
	t.Size = t.Root.fold(mostWords)
	if t.Size > mostBranches*3/4 {
		t.Size = t.Root.fold(fewWords)
		t.Full = t.Size > mostBranches*3/4
	}
}

// fold folds each branch from here on that has more words than most, and returns how many branches are left.
func (b *branch) fold(most int) (size int) {
	if len(b.Next) > most && !b.Folded {
		b.Folded = true
		for _, token := range b.rareWords(1 << 20) {
			rare := b.Next[token]
			delete(b.Next, token)
			b.graft(widen(token), rare)
		}
	}
	for _, next := range b.Next {
		size += next.fold(most)
	}
	return size + 1
}

// rareWords returns the tokens that lead to few of a branch's keys, and to fewer bytes than those given.
func (b *branch) rareWords(bytes int64) (rare []string) {
	all, _ := b.total()
	for token, next := range b.Next {
		keys, own := next.total()
		if keys <= max(all/50, 3) && own < bytes && token != widen(token) {
			rare = append(rare, token)
		}
	}
	return rare
}

func (b *branch) total() (keys, bytes int64) {
	for f := range b.families() {
		keys += f.Keys
		bytes += f.bytes()
	}
	return keys, bytes
}

// graft adds another branch's keys under a token.
func (b *branch) graft(token string, other *branch) {
	if b.Folded && b.Next[token] == nil {
		token = widen(token)
	}
	own := b.Next[token]
	if own == nil {
		if b.Next == nil {
			b.Next = map[string]*branch{}
		}
		b.Next[token] = other
		return
	}
	own.Folded = own.Folded || other.Folded
	if own.Family == nil {
		own.Family = other.Family
	} else if other.Family != nil {
		own.Family.absorb(other.Family)
	}
	for token, next := range other.Next {
		own.graft(token, next)
	}
}

func (b *branch) families() iter.Seq[*family] {
	return func(yield func(*family) bool) { b.each(yield) }
}

func (b *branch) each(yield func(*family) bool) bool {
	if b.Family != nil && !yield(b.Family) {
		return false
	}
	for _, next := range b.Next {
		if !next.each(yield) {
			return false
		}
	}
	return true
}

// groups returns the families by pattern. It shows a branch with more than a few words as if folded, but for those with 1% of the memory.
func (t *tree) groups() map[string]*Group {
	_, total := t.Root.total()
	groups := map[string]*Group{}
	var visit func(b *branch, tokens string, most int, folded bool)
	visit = func(b *branch, tokens string, most int, folded bool) {
		if f := b.Family; f != nil && f.Keys > 0 {
			pattern, g := patternOf(f.withConstants(tokens)), f.group()
			g.Folded = folded
			if groups[pattern] == nil {
				groups[pattern] = &g
			} else {
				groups[pattern].absorb(g)
			}
		}
		rare := map[string]bool{}
		if len(b.Next) > most {
			for _, token := range b.rareWords(total / 100) {
				rare[token] = true
			}
		}
		for token, next := range b.Next {
			widened := len(rare) > most/2 && rare[token]
			if widened {
				token = widen(token)
			}
			visit(next, tokens+token, fewWords, folded || widened || b.Folded && token == widen(token))
		}
	}
	visit(&t.Root, "", 5*fewWords, false) // a first word is seldom an id
	return groups
}

// withConstants puts back into a family's tokens the numbers that are part of a word in all its names, as in s3:17.
func (f *family) withConstants(tokens string) string {
	for f.Keys > 1 {
		before, after, found := strings.Cut(tokens, wild)
		rest, begins := strings.CutPrefix(string(f.Example[:f.Shared]), before)
		if !found || !begins || before == "" || after == "" || isSeparator(before[len(before)-1]) {
			break
		}
		number, _, ends := strings.Cut(rest, after[:1])
		if !ends || strings.Trim(number, "0123456789") != "" {
			break
		}
		tokens = before + number + after
	}
	return tokens
}
