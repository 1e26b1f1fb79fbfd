//! Prints a parsed template back as one in which every operation is a filter from `operations`.
//!
//! `{{ a.b | upper }}` becomes `{{ a|item("b")|filter("upper")|emit(0) }}`. Each operation starts a new line, so the
//! line of a run-time error tells its place in the original. minijinja blames the line of the last operand, so an
//! operation that needs none is given a `0`. The same walk notes what the template reads.

use std::collections::HashSet;

use indexmap::IndexMap;
use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, Expr, Spanned, Stmt};

use crate::{AnsibleVersion, PluginKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// A string in YAML. Backslashes inside its `{{ }}` are not escapes.
    Value,
    Expression,
    File,
    /// A file that is imported or included without context, and so sees only its own variables.
    Isolated,
}

#[derive(Default)]
pub(super) struct Rewritten {
    pub source: String,
    /// For each line of `source`, its offset in the original.
    pub line_offsets: Vec<usize>,
    /// Whether it calls a method that changes a list or dictionary.
    pub mutates: bool,
    pub plugins: Vec<(PluginKind, String, usize)>,
    /// Variables that are neither set nor guarded, and where each is first read.
    pub variables: IndexMap<String, usize>,
}

pub(super) struct Rewriter<'t> {
    original: &'t str,
    /// The address of the text that was parsed, which has the original's offsets.
    parsed_address: usize,
    mode: Mode,
    version: AnsibleVersion,
    newline: &'t str,
    out: Rewritten,
    set_or_guarded: HashSet<String>,
    literal_backslashes: bool,
    /// Whether strings that hold templates are rendered here, as in a lookup's arguments.
    embedding: bool,
    /// After `extends`, only blocks give output.
    muted: bool,
    /// The blocks that stand in macros, as source and line offsets. They are defined at the template's end.
    hoisted: (String, Vec<usize>),
}

macro_rules! put {
    ($rewriter:ident, $($format:tt)*) => { $rewriter.out.source += &format!($($format)*) };
}

mod expressions;

impl<'t> Rewriter<'t> {
    pub(super) fn new(original: &'t str, mode: Mode, version: AnsibleVersion, newline: &'t str) -> Rewriter<'t> {
        Rewriter {
            original,
            parsed_address: 0,
            mode,
            version,
            newline,
            out: Rewritten { line_offsets: vec![0], ..Rewritten::default() },
            set_or_guarded: HashSet::new(),
            literal_backslashes: false,
            embedding: mode == Mode::Expression,
            muted: false,
            hoisted: Default::default(),
        }
    }

    pub(super) fn template(mut self, tree: &Stmt<'_>, parsed: &str) -> Rewritten {
        self.parsed_address = parsed.as_ptr().addr();
        self.statement(tree);
        // A block that a macro calls sees only the variables that were set after the template's first macro.
        let (blocks, line_offsets) = std::mem::take(&mut self.hoisted);
        if self.muted || !blocks.is_empty() {
            self.out.source.insert_str(0, "{% macro __first() %}{{ __nothing }}{% endmacro %}");
        }
        self.out.source += &blocks;
        self.out.line_offsets.extend(line_offsets);
        self.finish()
    }

    pub(super) fn expression(mut self, tree: &Expr<'_>) -> Rewritten {
        self.emit(tree);
        self.finish()
    }

    fn finish(mut self) -> Rewritten {
        if self.mode == Mode::Isolated {
            // minijinja would find each name in the file that loads this one.
            let outer = self.out.variables.keys().filter(|name| !is_jinjas_own(name));
            let hiding: String = outer.map(|name| format!("{{% set {name} = \"{name}\"|hidden %}}")).collect();
            self.out.source.insert_str(0, &hiding);
        }
        self.out.variables.retain(|name, _| !self.set_or_guarded.contains(name));
        self.out
    }

    fn put(&mut self, text: &str) {
        self.out.source += text;
    }

    /// Starts a line that stands for `span`.
    fn at(&mut self, span: Span, text: &str) {
        self.out.line_offsets.push(span.start_offset as usize);
        self.out.source.extend(["\n", text]);
    }

    fn tag(&mut self, span: Span, keyword: &str) {
        self.put("{%");
        self.at(span, keyword);
    }

    fn string(&mut self, text: &str) {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
        put!(self, "\"{escaped}\"");
    }

    fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut each: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.put(if index > 0 { "," } else { "" });
            each(self, item);
        }
    }

    /// Ends the open tag, and adds its body and closing tag. The body's output counts even after `extends`.
    fn definition(&mut self, body: &[Stmt<'_>], closing: &str) {
        let muted = std::mem::take(&mut self.muted);
        self.body(body);
        self.muted = muted;
        self.put(closing);
    }

    /// Ends the open tag, and adds its body.
    fn body(&mut self, body: &[Stmt<'_>]) {
        self.put(" %}");
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn emit(&mut self, value: &Expr<'_>) {
        self.put("{{ ");
        self.through(value, "|emit(0) }}");
    }

    /// An expression followed by an operation, whose errors point at the expression.
    fn through(&mut self, value: &Expr<'_>, operation: &str) {
        self.expr(value);
        self.at(expressions::root(value).span(), operation);
    }

    fn statement(&mut self, statement: &Stmt<'_>) {
        match statement {
            Stmt::Template(template) => template.children.iter().for_each(|child| self.statement(child)),
            Stmt::EmitRaw(_) | Stmt::EmitExpr(_) if self.muted => {}
            Stmt::EmitRaw(raw) => {
                let start = raw.raw.as_ptr().addr().wrapping_sub(self.parsed_address);
                let text = self.original.get(start..start.saturating_add(raw.raw.len())).unwrap_or(raw.raw);
                if !text.is_empty() {
                    self.put("{{ ");
                    self.string(&text.replace('\n', self.newline));
                    self.put("|text }}");
                }
            }
            Stmt::EmitExpr(emit) => {
                self.literal_backslashes = self.mode == Mode::Value;
                self.emit(&emit.expr);
                self.literal_backslashes = false;
            }
            Stmt::ForLoop(each) => self.for_loop(each),
            Stmt::IfCond(first) => {
                let (mut branch, mut keyword) = (first, "if ");
                loop {
                    self.tag(branch.span(), keyword);
                    self.through(&branch.expr, "|truth(0)");
                    self.body(&branch.true_body);
                    let [Stmt::IfCond(next)] = &branch.false_body[..] else { break };
                    (branch, keyword) = (next, "elif ");
                }
                self.put("{% else");
                self.body(&branch.false_body);
                self.put("{% endif %}");
            }
            Stmt::WithBlock(with) => {
                self.tag(with.span(), "with ");
                self.separated(&with.assignments, |this, (target, value)| this.assignment(target, value));
                self.body(&with.body);
                self.put("{% endwith %}");
            }
            Stmt::Set(set) => {
                self.tag(set.span(), "set ");
                self.assignment(&set.target, &set.expr);
                self.put(" %}");
            }
            Stmt::SetBlock(set)
                if let Expr::Var(name) = &set.target
                    && self.original[..name.span().start_offset as usize].trim_end().ends_with("block") =>
            {
                self.block_in_macro(name.id, set.span(), &set.body)
            }
            Stmt::SetBlock(set) => {
                self.put("{{ none|open }}{% with");
                self.definition(&set.body, "{% endwith %}");
                self.tag(set.span(), "set ");
                self.target(&set.target);
                self.put("=");
                match &set.filter {
                    Some(filter) => self.expr(filter),
                    None => self.put(CAPTURED),
                }
                self.put(" %}");
            }
            Stmt::FilterBlock(block) => {
                self.put("{{ none|open }}{% with");
                self.definition(&block.body, "{% endwith %}");
                self.emit(&block.filter);
            }
            Stmt::AutoEscape(block) => {
                // Ansible's Jinja never escapes.
                self.put("{% with");
                self.body(&block.body);
                self.put("{% endwith %}");
            }
            Stmt::Block(block) => {
                self.tag(
                    block.span(),
                    &format!("block {}{}", block.name, if block.required { " required" } else { "" }),
                );
                self.definition(if block.required { &[] } else { &block.body }, "{% endblock %}");
            }
            Stmt::Import(import) => {
                self.put("{{ none|open }}");
                self.load(import.span(), "import ", &import.expr, false, !self.ends_in(import.span(), "with"));
                self.put(" as ");
                self.target(&import.name);
                put!(self, " %}}{{% set __imported = {CAPTURED} %}}");
            }
            Stmt::FromImport(import) => {
                self.put("{{ none|open }}");
                self.load(import.span(), "from ", &import.expr, false, !self.ends_in(import.span(), "with"));
                self.put(" import ");
                self.separated(&import.names, |this, (name, alias)| {
                    this.target(name);
                    this.put(" as ");
                    this.target(alias.as_ref().unwrap_or(name));
                });
                put!(self, " %}}{{% set __imported = {CAPTURED} %}}");
            }
            Stmt::Extends(extends) => {
                self.load(extends.span(), "extends ", &extends.name, false, false);
                self.put(" %}");
                self.muted = true;
            }
            Stmt::Include(include) => {
                let is_isolated = self.ends_in(include.span(), "without");
                self.put("{% with %}");
                self.load(include.span(), "include ", &include.name, include.ignore_missing, is_isolated);
                self.put(if include.ignore_missing { " ignore missing %}" } else { " %}" });
                self.put("{% endwith %}");
            }
            Stmt::Macro(definition) => self.macro_definition(definition),
            Stmt::CallBlock(block) => {
                self.tag(block.span(), "call(");
                self.parameters(&block.macro_decl);
                self.put(") ");
                self.direct_call(&block.call);
                self.definition(&block.macro_decl.body, "{% endcall %}");
            }
            Stmt::Continue(_) => self.put("{% continue %}"),
            Stmt::Break(_) => self.put("{% break %}"),
            Stmt::Do(action) => {
                self.put("{% if ");
                self.call(&action.call);
                self.at(action.span(), "|truth(0) %}{% endif %}");
            }
        }
    }

    fn block_in_macro(&mut self, name: &str, span: Span, body: &[Stmt<'_>]) {
        let outer = (std::mem::take(&mut self.out.source), std::mem::take(&mut self.out.line_offsets));
        self.put("{% if false %}");
        self.tag(span, &format!("block {name}"));
        self.definition(body, "{% endblock %}{% endif %}");
        self.hoisted.0 += &std::mem::replace(&mut self.out.source, outer.0);
        self.hoisted.1.extend(std::mem::replace(&mut self.out.line_offsets, outer.1));
        put!(self, "{{{{ self.{name}() }}}}");
    }

    fn for_loop(&mut self, each: &Spanned<ast::ForLoop<'_>>) {
        self.tag(each.span(), "for ");
        self.target(&each.target);
        self.put(" in ");
        self.through(&each.iter, "|iterate(0)");
        if let Some(filter) = &each.filter_expr {
            self.put(" if ");
            self.through(filter, "|truth(0)");
        }
        self.put(if each.recursive { " recursive" } else { "" });
        self.body(&each.body);
        if !each.else_body.is_empty() {
            self.put("{% else");
            self.body(&each.else_body);
        }
        self.put("{% endfor %}");
    }

    fn load(&mut self, span: Span, keyword: &str, name: &Expr<'_>, is_optional: bool, is_isolated: bool) {
        self.tag(span, keyword);
        self.through(name, &format!("|load({is_optional}, {is_isolated})"));
    }

    /// Whether a tag ends in `WORD context`, which minijinja's tree leaves out.
    fn ends_in(&self, tag: Span, word: &str) -> bool {
        let before = self.written(tag).strip_suffix("context").unwrap_or_default();
        before.trim_end().rsplit(|c: char| !c.is_alphanumeric()).next() == Some(word)
    }

    fn written(&self, span: Span) -> &'t str {
        self.original.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default()
    }

    fn macro_definition(&mut self, definition: &Spanned<ast::Macro<'_>>) {
        let (name, span) = (definition.name, definition.span());
        let text = self.written(span);
        let declares = |name| definition.args.iter().any(|arg| matches!(arg, Expr::Var(var) if var.id == name));
        let is_variadic = ["varargs", "kwargs"].into_iter().any(|name| text.contains(name))
            && !(declares("varargs") || declares("kwargs"));
        self.set_or_guarded.insert(name.into());
        self.tag(span, &format!("macro {name}("));
        if is_variadic {
            self.set_or_guarded.extend(["varargs".into(), "kwargs".into()]);
            self.put("varargs, kwargs, ");
        }
        self.parameters(definition);
        self.put(")");
        self.definition(&definition.body, "{% endmacro %}");
        if is_variadic {
            put!(self, "{{% set {name} = {name}|variadic %}}");
        }
    }

    fn parameters(&mut self, definition: &ast::Macro<'_>) {
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        self.separated(definition.args.iter().enumerate(), |this, (index, name)| match index.checked_sub(required) {
            Some(index) => this.assignment(name, &definition.defaults[index]),
            None => this.target(name),
        });
    }

    fn assignment(&mut self, target: &Expr<'_>, value: &Expr<'_>) {
        self.target(target);
        self.put("=");
        self.expr(value);
        self.put(if matches!(target, Expr::List(_) | Expr::Tuple(_)) { "|iterate(0)" } else { "" });
    }

    fn target(&mut self, target: &Expr<'_>) {
        let names = match target {
            Expr::Var(var) => {
                self.set_or_guarded.insert(var.id.into());
                return self.put(var.id);
            }
            Expr::GetAttr(attribute) => {
                self.target(&attribute.expr);
                return put!(self, ".{}", attribute.name);
            }
            Expr::List(list) => &list.items,
            Expr::Tuple(tuple) => &tuple.items,
            other => return self.expr(other),
        };
        self.put("(");
        self.separated(names, Self::target);
        self.put(if names.len() == 1 { ",)" } else { ")" });
    }
}

/// The output since the last `open`.
const CAPTURED: &str = "none|close(\"\")";

/// Names that are no variables of the play, so that every file has them.
pub(super) fn is_jinjas_own(name: &str) -> bool {
    matches!(name, "omit" | "loop" | "caller" | "super" | "self")
}
