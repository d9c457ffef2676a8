package main

import (
	"cmp"
	"context"
	"reflect"

	"github.com/alecthomas/kong"

	"steward/internal/app"
	"steward/internal/keyname"
	"steward/internal/runner"
)

// A kindCommand runs a kind once. Its flags are the fields of the kind's parameters.
type kindCommand struct {
	Params kong.Plugins `embed:""`
	output
	kind string
}

func (c *kindCommand) Run(ctx context.Context, a *app.App) error {
	_, err := start(ctx, a, c.output, c.kind, c.Params[0])
	return err
}

// kindCommands makes a command of each kind that has a Help.
func kindCommands(kinds []runner.Definition) []kong.Option {
	options := []kong.Option{
		kong.PostBuild(helpFromDocs),
		kong.TypeMapper(reflect.TypeFor[keyname.Name](), kong.MapperFunc(decodeNames)),
		kong.TypeMapper(reflect.TypeFor[[]keyname.Name](), kong.MapperFunc(decodeNames)),
	}
	for _, kind := range kinds {
		traits := kind.Traits()
		if traits.Help == "" {
			continue
		}
		params := reflect.New(kind.ParamsType()).Interface()
		c := &kindCommand{Params: kong.Plugins{params}, kind: traits.Name}
		options = append(options, kong.DynamicCommand(traits.Name, traits.Help.String(), "", c))
	}
	return options
}

// decodeNames sets a Redis name, or adds one to a list, byte for byte.
func decodeNames(ctx *kong.DecodeContext, flag reflect.Value) error {
	var typed app.Verbatim
	if err := typed.Decode(ctx); err != nil {
		return err
	}
	if flag.Kind() == reflect.String {
		flag.SetString(typed[0])
		return nil
	}
	flag.Set(reflect.AppendSlice(flag, reflect.ValueOf(typed.Names())))
	return nil
}

// helpFromDocs gives a flag the `doc` tag that its parameter has for the API.
func helpFromDocs(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		for _, flag := range command.Flags {
			flag.Help = cmp.Or(flag.Help, flag.Tag.Get("doc"))
		}
		for _, argument := range command.Positional {
			argument.Help = cmp.Or(argument.Help, argument.Tag.Get("doc"))
		}
	}
	return nil
}
