package message

import (
	"encoding/json"
	"go/ast"
	"go/constant"
	"go/types"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template/parse"

	"golang.org/x/tools/go/packages"
)

// A use is a place in the source that names a message, and how many arguments it gives.
type use struct {
	id, where string
	args      int
}

// onlyNamed stands for the arguments of an id that is compared or looked up, and never said.
const onlyNamed = math.MaxInt

const messageType = "steward/internal/message.Message"

var (
	idPattern   = regexp.MustCompile(`^[a-z]+\.[a-z_0-9]+$`)
	taggedID    = regexp.MustCompile(`(?:label|hint):"([a-z]+\.[a-z_0-9]+)"`)
	placeholder = regexp.MustCompile(`\{(\d+)\}`)
	markup      = regexp.MustCompile(`</?[a-z]+`)
	flagName    = regexp.MustCompile(`--[a-z]`)
)

// usesInGo finds every constant whose type is Message, so a sentence that is written in place of an id shows as a missing one.
func usesInGo(t *testing.T) []use {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax, Dir: "../.."}, "./cmd/...", "./internal/...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot load the source: %v", err)
	}
	var uses []use
	for _, pkg := range loaded {
		args := map[ast.Node]int{}
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				where := pkg.Fset.Position(node.Pos()).String()
				switch node := node.(type) {
				case *ast.CallExpr:
					countArguments(pkg.TypesInfo, node, args)
				case *ast.KeyValueExpr:
					args[node.Key] = onlyNamed
				case *ast.BinaryExpr:
					args[node.Y] = onlyNamed
				case *ast.BasicLit:
					for _, tag := range taggedID.FindAllStringSubmatch(node.Value, -1) {
						uses = append(uses, use{id: tag[1], where: where})
					}
					if value := pkg.TypesInfo.Types[node]; value.Value != nil && value.Type.String() == messageType && node.Value != `""` {
						uses = append(uses, use{constant.StringVal(value.Value), where, args[node]})
					}
				}
			}
		}
	}
	return uses
}

// countArguments notes how many arguments a call gives to the id in it.
func countArguments(info *types.Info, call *ast.CallExpr, args map[ast.Node]int) {
	if method, ok := call.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Has" {
		args[call.Args[0]] = onlyNamed
	}
	signature, ok := info.TypeOf(call.Fun).(*types.Signature)
	if !ok || !signature.Variadic() || signature.Params().Len() < 2 {
		return
	}
	id := signature.Params().Len() - 2
	args[call.Args[id]] = len(call.Args) - id - 1
	if signature.Params().At(id).Name() == "pair" {
		args[call.Args[id]] = 2
	}
}

func usesInTemplates(t *testing.T) []use {
	pages, _ := filepath.Glob("../../web/templates/*.html")
	parts, _ := filepath.Glob("../../web/templates/*/*.html")
	var uses []use
	for _, path := range slices.Concat(pages, parts) {
		text, err := os.ReadFile(path)
		check(t, "reading "+path, err, nil)
		trees := map[string]*parse.Tree{}
		_, err = (&parse.Tree{Mode: parse.SkipFuncCheck}).Parse(string(text), "", "", trees)
		check(t, "parsing "+path, err, nil)
		for _, tree := range trees {
			eachCommand(tree.Root, func(command *parse.CommandNode) { uses = append(uses, usesInCommand(command, path)...) })
		}
	}
	return uses
}

func usesInCommand(command *parse.CommandNode, path string) (uses []use) {
	function := command.Args[0].String()
	for i, arg := range command.Args {
		text, ok := arg.(*parse.StringNode)
		switch {
		case !ok || function == "asset":
		case i == 1 && (function == "say" || function == "rich"):
			uses = append(uses, use{text.Text, path, len(command.Args) - 2})
		case idPattern.MatchString(text.Text):
			uses = append(uses, use{id: text.Text, where: path})
		}
	}
	return uses
}

func eachCommand(node parse.Node, visit func(*parse.CommandNode)) {
	var children []parse.Node
	branch := func(b parse.BranchNode) []parse.Node { return []parse.Node{b.Pipe, b.List, b.ElseList} }
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			children = node.Nodes
		}
	case *parse.PipeNode:
		if node != nil {
			for _, command := range node.Cmds {
				visit(command)
				children = append(children, command.Args...)
			}
		}
	case *parse.ActionNode:
		children = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		children = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		children = []parse.Node{node.Node}
	case *parse.IfNode:
		children = branch(node.BranchNode)
	case *parse.RangeNode:
		children = branch(node.BranchNode)
	case *parse.WithNode:
		children = branch(node.BranchNode)
	}
	for _, child := range children {
		eachCommand(child, visit)
	}
}

// wordsOf returns all the forms of each message in a language, run together.
func wordsOf(t *testing.T, l *Language) map[string]string {
	all := map[string]string{}
	paths, _ := fs.Glob(catalog, "catalog/"+l.Tag+"/*.json")
	for _, path := range paths {
		text, err := catalog.ReadFile(path)
		check(t, "reading "+path, err, nil)
		var messages map[string]json.RawMessage
		check(t, "decoding "+path, json.Unmarshal(text, &messages), nil)
		for id, words := range messages {
			check(t, "the file of "+id, strings.HasPrefix(id, strings.TrimSuffix(filepath.Base(path), "json")), true)
			all[id] = string(words)
		}
	}
	return all
}

func distinct(pattern *regexp.Regexp, words string) []string {
	return slices.Compact(slices.Sorted(slices.Values(pattern.FindAllString(words, -1))))
}

func TestNoMessageIsMissingOrUnused(t *testing.T) {
	inGo := usesInGo(t)
	uses := slices.Concat(inGo, usesInTemplates(t))
	for _, l := range Languages {
		words := wordsOf(t, l)
		unused := maps.Clone(words)
		for _, u := range uses {
			delete(unused, u.id)
			if _, has := words[u.id]; !has {
				t.Errorf("%s: %s lacks the message %q", u.where, l.Tag, u.id)
			}
			for _, match := range placeholder.FindAllStringSubmatch(words[u.id], -1) {
				if position, _ := strconv.Atoi(match[1]); position > u.args {
					t.Errorf("%s: %s in %s needs argument %d", u.where, u.id, l.Tag, position)
				}
			}
		}
		for id := range unused {
			t.Errorf("nothing uses %s in %s", id, l.Tag)
		}
		for _, u := range inGo {
			if flagName.MatchString(words[u.id]) {
				t.Errorf("%s: %s names a flag, which is for the terminal to add", u.where, u.id)
			}
		}
	}
}

func TestTranslationsKeepTheArgumentsAndTheMarkup(t *testing.T) {
	english := wordsOf(t, English)
	for id, words := range wordsOf(t, Chinese) {
		check(t, "the markup of "+id, distinct(markup, words), distinct(markup, english[id]))
		if id != "time.moment" { // each language takes its own parts of a date
			check(t, "the arguments of "+id, distinct(placeholder, words), distinct(placeholder, english[id]))
		}
	}
}
