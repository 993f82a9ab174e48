//! Reads the tensors' names and places from a PyTorch checkpoint's pickle.
//!
//! A pickle is a program. This knows only the opcodes and the few globals that a dict of tensors is saved with, treats
//! each as a label, and refuses all others. Nothing is executed.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::Element;

/// A tensor, as a view of one of the archive's storages.
pub(super) struct View<'a> {
    /// `None` for integers, which only count training steps.
    pub element: Option<Element>,
    pub storage: &'a str,
    /// In elements.
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

#[derive(Clone)]
enum Object<'a> {
    Number(usize),
    Text(&'a str),
    /// With how deep its tuples nest.
    Tuple(Rc<[Object<'a>]>, usize),
    OrderedDict,
    RebuildTensor,
    StorageType(Option<Element>),
    Storage(Option<Element>, &'a str),
    Tensor(Rc<View<'a>>),
    /// A dict, whose tensors go straight to the result, or a flag.
    Opaque,
}

/// A tensor's arguments hold its shape.
const DEEPEST_TUPLE: usize = 2;
const MAX_AXES: usize = 8;

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    stack: Vec<Object<'a>>,
    marks: Vec<usize>,
    memo: HashMap<usize, Object<'a>>,
    tensors: HashMap<&'a str, Rc<View<'a>>>,
}

pub(super) fn read_views(pickle: &[u8]) -> Result<HashMap<&str, Rc<View<'_>>>> {
    let mut machine = Machine { rest: pickle, ..Machine::default() };
    loop {
        match machine.bytes(1)?[0] {
            b'.' => return Ok(machine.tensors),
            opcode => machine.step(opcode)?,
        }
    }
}

impl<'a> Machine<'a> {
    fn step(&mut self, opcode: u8) -> Result<()> {
        let object = match opcode {
            0x80 => return self.bytes(1).map(drop), // PROTO
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            b'q' | b'r' => {
                let (index, top) = (self.number(if opcode == b'q' { 1 } else { 4 })?, self.pop()?);
                self.memo.insert(index, top.clone());
                top
            }
            b'h' | b'j' => {
                let index = self.number(if opcode == b'h' { 1 } else { 4 })?;
                self.memo.get(&index).context("it recalls an object that it never stored")?.clone()
            }
            b'K' => Object::Number(self.number(1)?),
            b'M' => Object::Number(self.number(2)?),
            b'J' => Object::Number(self.number(4)?),
            b'X' => Object::Text(str::from_utf8(self.number(4).and_then(|length| self.bytes(length))?)?),
            b'}' | b'N' | 0x88 | 0x89 => Object::Opaque, // EMPTY_DICT, NONE, NEWTRUE, NEWFALSE
            b')' => tuple(Vec::new())?,
            0x85..=0x87 => tuple(self.last(usize::from(opcode - 0x84))?)?, // TUPLE1 to TUPLE3
            b't' => tuple(self.since_mark()?)?,
            b'c' => global(self.line()?, self.line()?)?,
            b'Q' => storage(&self.pop()?)?,
            b'R' => reduce(&self.last(2)?)?,
            // BUILD gives a state dict the versions of its modules.
            b'b' => return self.pop().map(drop),
            b's' => return self.last(2).and_then(|items| self.set_items(&items)),
            b'u' => return self.since_mark().and_then(|items| self.set_items(&items)),
            _ => bail!("it has the opcode {opcode:#04x}, which a dict of tensors does not need"),
        };
        self.stack.push(object);
        Ok(())
    }

    fn set_items(&mut self, items: &[Object<'a>]) -> Result<()> {
        for pair in items.chunks(2) {
            if let [Object::Text(name), Object::Tensor(view)] = pair {
                ensure!(self.tensors.insert(name, view.clone()).is_none(), "it holds two tensors named {name}");
            }
        }
        Ok(())
    }

    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).context("it ends too soon")
    }

    fn number(&mut self, bytes: usize) -> Result<usize> {
        Ok(self.bytes(bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn line(&mut self) -> Result<&'a str> {
        let length = self.rest.iter().position(|&byte| byte == b'\n').unwrap_or(self.rest.len());
        Ok(str::from_utf8(&self.bytes(length + 1)?[..length])?)
    }

    fn pop(&mut self) -> Result<Object<'a>> {
        Ok(self.last(1)?.remove(0))
    }

    fn last(&mut self, count: usize) -> Result<Vec<Object<'a>>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).context("its stack runs out")?))
    }

    fn since_mark(&mut self) -> Result<Vec<Object<'a>>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.last(count.context("it lacks a mark")?)
    }
}

fn tuple(items: Vec<Object>) -> Result<Object> {
    let depth = |item: &Object| if let Object::Tuple(_, depth) = item { *depth } else { 0 };
    let depth = 1 + items.iter().map(depth).max().unwrap_or(0);
    ensure!(depth <= DEEPEST_TUPLE, "its tuples nest too deep");
    Ok(Object::Tuple(items.into(), depth))
}

fn global(module: &str, name: &str) -> Result<Object<'static>> {
    Ok(match (module, name) {
        ("collections", "OrderedDict") => Object::OrderedDict,
        ("torch._utils", "_rebuild_tensor_v2") => Object::RebuildTensor,
        ("torch", "FloatStorage") => Object::StorageType(Some(Element::F32)),
        ("torch", "HalfStorage") => Object::StorageType(Some(Element::F16)),
        ("torch", "LongStorage") => Object::StorageType(None),
        _ => bail!("it asks for {:?}, and only plain tensors are read", format!("{module}.{name}")),
    })
}

fn storage<'a>(id: &Object<'a>) -> Result<Object<'a>> {
    if let Object::Tuple(id, _) = id
        && let [Object::Text("storage"), Object::StorageType(element), Object::Text(key), ..] = id[..]
    {
        return Ok(Object::Storage(element, key));
    }
    bail!("it refers to something that is not a storage")
}

fn reduce<'a>(call: &[Object<'a>]) -> Result<Object<'a>> {
    let sizes = |sizes: &Object| match sizes {
        Object::Tuple(sizes, _) if sizes.len() <= MAX_AXES => {
            sizes.iter().map(|size| if let Object::Number(size) = size { Some(*size) } else { None }).collect()
        }
        _ => None,
    };
    match call {
        [Object::OrderedDict, Object::Tuple(arguments, _)] if arguments.is_empty() => return Ok(Object::Opaque),
        [Object::RebuildTensor, Object::Tuple(arguments, _)] => {
            if let [Object::Storage(element, key), Object::Number(offset), shape, strides, ..] = &arguments[..]
                && let Some((shape, strides)) = sizes(shape).zip(sizes(strides))
            {
                let view = View { element: *element, storage: key, offset: *offset, shape, strides };
                return Ok(Object::Tensor(view.into()));
            }
        }
        _ => {}
    }
    bail!("it calls something that does not make a tensor")
}
