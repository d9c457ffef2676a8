// Package problem holds the errors whose text is meant for people. Any other
// error is a fault of the machinery: it is logged, and the work is tried again.
package problem

import (
	"errors"
	"fmt"
	"net/http"
)

// Code says what sort of refusal an Error is.
type Code int

// The codes. Only Unavailable may go away by itself.
const (
	Invalid Code = iota + 1
	Unauthorized
	Forbidden
	NotFound
	Conflict
	TooLarge
	TooOften
	Unavailable
)

// HTTPStatus is how pages and the API answer with the code.
func (c Code) HTTPStatus() int {
	return [...]int{
		Invalid: http.StatusUnprocessableEntity, Unauthorized: http.StatusUnauthorized, Forbidden: http.StatusForbidden,
		NotFound: http.StatusNotFound, Conflict: http.StatusConflict, TooLarge: http.StatusRequestEntityTooLarge,
		TooOften: http.StatusTooManyRequests, Unavailable: http.StatusServiceUnavailable,
	}[c]
}

// Error is a refusal that names its cause.
type Error struct {
	Code    Code
	Field   string // the input at fault, by its name in forms and JSON; may be empty
	Message string

	cause error
}

// Unwrap returns the error that Wrap was given.
func (e *Error) Unwrap() error { return e.cause }

// Wrap is New for a refusal that stands for another error, which errors.Is can still find.
func Wrap(cause error, code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), cause: cause}
}

func (e *Error) Error() string { return e.Message }

// New returns an Error with a formatted message.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Field returns an Invalid error about one input.
func Field(field, format string, args ...any) error {
	return &Error{Code: Invalid, Field: field, Message: fmt.Sprintf(format, args...)}
}

// As returns the Error in err's chain, or nil.
func As(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}

// Is reports whether err is an Error with the code.
func Is(err error, code Code) bool {
	found := As(err)
	return found != nil && found.Code == code
}

// Lasting reports whether trying again would only repeat err.
func Lasting(err error) bool {
	found := As(err)
	return found != nil && found.Code != Unavailable
}
